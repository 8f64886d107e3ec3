// An ALSA plugin that takes the place of `hw`. It runs by the system's clock, captures a tone of
// 500 + 200 n Hz on channel n, and discards what is played. Like a real card, it opens only once.
#define PIC
#include <alsa/asoundlib.h>
#include <alsa/pcm_external.h>
#include <math.h>
#include <stdint.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/timerfd.h>

#include "card.h"

struct pcm {
  snd_pcm_ioplug_t io;
  int card_file, lock;
  unsigned step_ms; // The position moves in steps of this length.
  unsigned sounding; // Channels from this one on are silent.
  bool running;
  double started_s;
};

static double now_s(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec + now.tv_nsec / 1e9;
}

static bool is_capture(const snd_pcm_ioplug_t *io) { return io->stream == SND_PCM_STREAM_CAPTURE; }

// Frames since the start.
static snd_pcm_uframes_t position(const struct pcm *pcm) {
  snd_pcm_uframes_t steps = pcm->running ? (now_s() - pcm->started_s) * 1000 / pcm->step_ms : 0;
  return steps * pcm->step_ms * pcm->io.rate / 1000;
}

// Frames that can be read or written. More than the buffer holds is an overrun or an underrun.
static snd_pcm_sframes_t available(const struct pcm *pcm) {
  return position(pcm) - pcm->io.appl_ptr + (is_capture(&pcm->io) ? 0 : pcm->io.buffer_size);
}

static int start(snd_pcm_ioplug_t *io) {
  struct pcm *pcm = io->private_data;
  pcm->started_s = now_s();
  pcm->running = true;
  return 0;
}

static int stop(snd_pcm_ioplug_t *io) {
  struct pcm *pcm = io->private_data;
  pcm->running = false;
  return 0;
}

static int prepare(snd_pcm_ioplug_t *io) {
  const struct itimerspec every_ms = {{0, 1000000}, {0, 1000000}};
  timerfd_settime(io->poll_fd, 0, &every_ms, NULL);
  return stop(io);
}

// Notes the format in $MOCK_DIR/cardN.capture or cardN.playback.
static int hw_params(snd_pcm_ioplug_t *io, snd_pcm_hw_params_t *params) {
  const struct pcm *pcm = io->private_data;
  (void)params;
  dprintf(pcm->lock, "%s, %u channels at %u Hz\n", snd_pcm_format_name(io->format), io->channels, io->rate);
  return 0;
}

static snd_pcm_sframes_t pointer(snd_pcm_ioplug_t *io) {
  const struct pcm *pcm = io->private_data;
  return available(pcm) > (snd_pcm_sframes_t)io->buffer_size ? -EPIPE : (snd_pcm_sframes_t)position(pcm);
}

static snd_pcm_sframes_t transfer(snd_pcm_ioplug_t *io, const snd_pcm_channel_area_t *areas,
                                  snd_pcm_uframes_t offset, snd_pcm_uframes_t frames) {
  const struct pcm *pcm = io->private_data;
  int bytes = snd_pcm_format_physical_width(io->format) / 8;
  snd_pcm_uframes_t first = io->appl_ptr;
  if (io->access != SND_PCM_ACCESS_RW_INTERLEAVED)
    first += (offset + io->buffer_size - io->appl_ptr % io->buffer_size) % io->buffer_size;
  for (unsigned channel = 0; is_capture(io) && channel < io->channels; channel++) {
    const snd_pcm_channel_area_t *area = &areas[channel];
    double amplitude = channel < pcm->sounding ? 0.2 * INT32_MAX : 0;
    for (snd_pcm_uframes_t frame = 0; frame < frames; frame++) {
      int32_t sample = amplitude * sin(2 * M_PI * (500 + 200 * channel) * (first + frame) / io->rate);
      char *to = (char *)area->addr + (area->first + area->step * (offset + frame)) / 8;
      memcpy(to, (char *)&sample + sizeof sample - bytes, bytes);
    }
  }
  return frames;
}

static int poll_revents(snd_pcm_ioplug_t *io, struct pollfd *fds, unsigned count, unsigned short *events) {
  const struct pcm *pcm = io->private_data;
  struct stat card;
  uint64_t ticks;
  (void)fds, (void)count;
  if (read(io->poll_fd, &ticks, sizeof ticks) < 0 && errno != EAGAIN)
    return -errno;
  *events = 0;
  if (available(pcm) < (snd_pcm_sframes_t)io->period_size)
    return 0;
  *events = is_capture(io) ? POLLIN : POLLOUT;
  return fstat(pcm->card_file, &card) == 0 && card.st_nlink > 0 ? 0 : -ENODEV;
}

static int release(snd_pcm_ioplug_t *io) {
  struct pcm *pcm = io->private_data;
  close(io->poll_fd);
  close(pcm->lock);
  close(pcm->card_file);
  free(pcm);
  return 0;
}

static const snd_pcm_ioplug_callback_t callbacks = {
    .start = start,
    .stop = stop,
    .prepare = prepare,
    .hw_params = hw_params,
    .pointer = pointer,
    .transfer = transfer,
    .poll_revents = poll_revents,
    .close = release,
};

// The card that `hw:CARD,DEVICE` names, or an error.
static int find_card(snd_config_t *conf) {
  snd_config_t *node;
  char *name;
  long device = 0;
  if (snd_config_search(conf, "device", &node) == 0)
    snd_config_get_integer(node, &device);
  if (device != 0 || snd_config_search(conf, "card", &node) < 0 || snd_config_get_ascii(node, &name) < 0)
    return -ENOENT;
  int card = snd_card_get_index(name);
  free(name);
  return card;
}

SND_PCM_PLUGIN_DEFINE_FUNC(hw) {
  (void)root;
  bool capture = stream == SND_PCM_STREAM_CAPTURE;
  char spec[FIELD_SIZE], format_name[16], path[PATH_MAX];
  unsigned channels[2], rates_hz[2], step_ms, sounding = UINT_MAX;
  int card = find_card(conf);
  if (card < 0 || !card_field(card, capture ? CAPTURE : PLAYBACK, spec))
    return -ENOENT;
  if (sscanf(spec, "%15s %u-%u %u-%u %u %u", format_name, &channels[0], &channels[1], &rates_hz[0],
             &rates_hz[1], &step_ms, &sounding) < 6)
    return atoi(spec);

  card_path(card, capture ? ".capture" : ".playback", path);
  int lock = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
  struct pcm *pcm = flock(lock, LOCK_EX | LOCK_NB) == 0 ? malloc(sizeof *pcm) : NULL;
  if (!pcm) {
    close(lock);
    return -EBUSY;
  }
  card_path(card, "", path);
  int card_file = open(path, O_RDONLY | O_CLOEXEC);
  *pcm = (struct pcm){.card_file = card_file, .lock = lock, .step_ms = step_ms, .sounding = sounding};
  snd_pcm_ioplug_t *io = &pcm->io;
  *io = (snd_pcm_ioplug_t){
      .version = SND_PCM_IOPLUG_VERSION,
      .name = "mock",
      .callback = &callbacks,
      .private_data = pcm,
      .poll_fd = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC),
      .poll_events = POLLIN,
      .flags = SND_PCM_IOPLUG_FLAG_BOUNDARY_WA | SND_PCM_IOPLUG_FLAG_MONOTONIC,
  };
  int error = snd_pcm_ioplug_create(io, name, stream, mode);
  if (error < 0) {
    release(io);
    return error;
  }
  const unsigned access[] = {SND_PCM_ACCESS_RW_INTERLEAVED, SND_PCM_ACCESS_MMAP_INTERLEAVED};
  const unsigned format = snd_pcm_format_value(format_name);
  snd_pcm_ioplug_set_param_list(io, SND_PCM_IOPLUG_HW_ACCESS, 2, access);
  snd_pcm_ioplug_set_param_list(io, SND_PCM_IOPLUG_HW_FORMAT, 1, &format);
  snd_pcm_ioplug_set_param_minmax(io, SND_PCM_IOPLUG_HW_CHANNELS, channels[0], channels[1]);
  snd_pcm_ioplug_set_param_minmax(io, SND_PCM_IOPLUG_HW_RATE, rates_hz[0], rates_hz[1]);
  snd_pcm_ioplug_set_param_minmax(io, SND_PCM_IOPLUG_HW_PERIOD_BYTES, 64, 512 * 1024);
  snd_pcm_ioplug_set_param_minmax(io, SND_PCM_IOPLUG_HW_PERIODS, 2, 1024);
  snd_pcm_ioplug_set_param_minmax(io, SND_PCM_IOPLUG_HW_BUFFER_BYTES, 128, 1024 * 1024);
  *pcmp = io->pcm;
  return 0;
}

SND_PCM_PLUGIN_SYMBOL(hw);
