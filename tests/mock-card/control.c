// Preloaded, it stands in for /dev/snd/controlCN, through which ALSA finds cards and their names.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdarg.h>
#include <sys/eventfd.h>
#include <time.h>

#include <linux/ioctl.h>
#include <sound/asound.h>

#include "card.h"

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))
#define COPY(to, from) snprintf((char *)(to), sizeof(to), "%.*s", (int)sizeof(to) - 1, from)

// For each open descriptor, its card's number plus one.
enum { DESCRIPTORS = 4096 };
static int card_of[DESCRIPTORS];

// A descriptor that can be polled, or -1 if this is no card's control node.
static int open_control(const char *path) {
  int card;
  char id[FIELD_SIZE];
  if (sscanf(path, "/dev/snd/controlC%d", &card) != 1 || !card_field(card, ID, id))
    return -1;
  int fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
  if (fd >= 0 && fd < DESCRIPTORS)
    card_of[fd] = card + 1;
  return fd;
}

// The machine's own cards are hidden.
#define OPEN(name)                                                                                 \
  int name(const char *path, int flags, ...) {                                                     \
    va_list rest;                                                                                  \
    va_start(rest, flags);                                                                         \
    int mode = va_arg(rest, int);                                                                  \
    va_end(rest);                                                                                  \
    if (strncmp(path, "/dev/snd/", strlen("/dev/snd/")))                                           \
      return REAL(name)(path, flags, mode);                                                        \
    int fd = open_control(path);                                                                   \
    errno = ENOENT;                                                                                \
    return fd;                                                                                     \
  }

OPEN(open)
OPEN(open64)
OPEN(__open_2)
OPEN(__open64_2)

int close(int fd) {
  if (fd >= 0 && fd < DESCRIPTORS)
    card_of[fd] = 0;
  return REAL(close)(fd);
}

static bool describe_card(int card, struct snd_ctl_card_info *info) {
  char value[FIELD_SIZE];
  *info = (struct snd_ctl_card_info){.card = card};
  card_field(card, NAME, value);
  COPY(info->name, value);
  COPY(info->longname, value);
  card_field(card, DRIVER, value);
  COPY(info->driver, value);
  bool present = card_field(card, ID, value);
  COPY(info->id, value);
  return present;
}

static bool describe_pcm(int card, struct snd_pcm_info *info) {
  char value[FIELD_SIZE];
  enum field stream = info->stream == SNDRV_PCM_STREAM_CAPTURE ? CAPTURE : PLAYBACK;
  if (info->device != 0 || !card_field(card, stream, value))
    return false;
  card_field(card, DRIVER, value);
  bool is_usb = !strcmp(value, "USB-Audio");
  card_field(card, NAME, value);
  COPY(info->name, is_usb ? "USB Audio" : value);
  info->card = card;
  info->subdevices_count = 1;
  return true;
}

// A card has one PCM device and no mixer controls.
static bool answer(int card, unsigned request, void *argument) {
  int *number = argument;
  struct snd_ctl_elem_list *controls = argument;
  switch (request) {
  case SNDRV_CTL_IOCTL_PVERSION:
    *number = SNDRV_CTL_VERSION;
    return true;
  case SNDRV_CTL_IOCTL_CARD_INFO:
    return describe_card(card, argument);
  case SNDRV_CTL_IOCTL_PCM_NEXT_DEVICE:
    *number = *number < 0 ? 0 : -1;
    return true;
  case SNDRV_CTL_IOCTL_PCM_INFO:
    return describe_pcm(card, argument);
  case SNDRV_CTL_IOCTL_ELEM_LIST:
    controls->count = controls->used = 0;
    return true;
  case SNDRV_CTL_IOCTL_SUBSCRIBE_EVENTS:
  case SNDRV_CTL_IOCTL_PCM_PREFER_SUBDEVICE:
    return true;
  default:
    return false;
  }
}

int ioctl(int fd, unsigned long request, ...) {
  va_list rest;
  va_start(rest, request);
  void *argument = va_arg(rest, void *);
  va_end(rest);
  if (fd < 0 || fd >= DESCRIPTORS || !card_of[fd])
    return REAL(ioctl)(fd, request, argument);
  if (answer(card_of[fd] - 1, request, argument))
    return 0;
  errno = ENOENT;
  return -1;
}
