#!/usr/bin/env bash
# Run COMMAND inside a private PipeWire server with a virtual microphone array.
#
#   virtual-array.sh CHANNELS COMMAND [ARG...]
#
#   array    N-channel microphone   cpal ids: alsa:array    pipewire:array
#   speaker  N-channel loudspeaker  cpal ids: alsa:speaker  pipewire:speaker
#   tap      2N channels: the array, then the speaker, on one clock
#
# Inside COMMAND ($VA_MAP is AUX0,..,AUX<N-1>; $VA_TAP_MAP has 2N names):
#   pw-play --target array --channel-map "$VA_MAP" in.wav
#   pw-record --target tap -P '{stream.capture.sink=true}' --format f32 \
#       --rate "$VA_RATE" --channels "$VA_TAP_CHANNELS" --channel-map "$VA_TAP_MAP" tap.wav
#
# End in.wav with a quantum of silence: pw-play drops the last partial one. Stop pw-record with SIGINT.
# For faults: $VA_SERVER_PID is the server, and `pw-cli destroy array` unplugs the array for good. A
# microphone that comes and goes is a pw-loopback with media.class=Audio/Source, as in tests/live.
#
# Settings: VA_RATE (48000), VA_QUANTUM (1024), VA_MAP (channel names of array and speaker),
# VA_DIR (a short path for the socket, kept, so that clients which have it as PIPEWIRE_RUNTIME_DIR can
# outlive one server and meet the next).
# Debian 12: apt-get install --no-install-recommends pipewire wireplumber pipewire-alsa
set -euo pipefail
[[ $# -ge 2 && $1 =~ ^[1-9][0-9]?$ && $1 -le 32 ]] || { echo "usage: $0 CHANNELS(1-32) COMMAND [ARG...]" >&2; exit 2; }
n=$1; shift
aux() { seq -s, -f 'AUX%g' 0 $(($1 - 1)); }
export VA_RATE=${VA_RATE:-48000} VA_QUANTUM=${VA_QUANTUM:-1024} VA_MAP=${VA_MAP:-$(aux "$n")}
VA_TAP_MAP=$(aux $((2 * n)))
export VA_TAP_CHANNELS=$((2 * n)) VA_TAP_MAP

dir=${VA_DIR:-$(mktemp -d /tmp/va.XXXXXX)} # short: a socket path holds 108 bytes
pids=()
# shellcheck disable=SC2317,SC2329 # The trap calls it.
cleanup() {
    for pid in "${pids[@]}"; do kill "$pid" 2>/dev/null || true; wait "$pid" 2>/dev/null || true; done
    [[ -n ${VA_DIR:-} ]] || rm -rf "$dir"
}
trap cleanup EXIT
trap 'exit 130' INT
trap 'exit 143' TERM
await() {
    for _ in $(seq 400); do "$@" >/dev/null 2>&1 && return; sleep 0.05; done
    echo "$0: timed out on: $*" >&2; cat "$dir"/*.log >&2; exit 1
}

unset PIPEWIRE_REMOTE DBUS_SESSION_BUS_ADDRESS PULSE_SERVER DISPLAY
export XDG_RUNTIME_DIR=$dir PIPEWIRE_RUNTIME_DIR=$dir XDG_CONFIG_HOME=$dir/config XDG_STATE_HOME=$dir/state
export ALSA_CONFIG_PATH=$dir/asound.conf

node() { # name, class, channel names
    echo "{ factory = adapter args = { factory.name = support.null-audio-sink node.name = $1
        node.description = $1 media.class = $2 audio.position = [ $3 ] audio.channels = $(tr , '\n' <<<"$3" | wc -l)
        node.driver = false node.group = va node.always-process = true } }"
}
# No rtkit and no D-Bus: real-time priority is taken directly where the process may have it.
cat >"$dir/pipewire.conf" <<EOF
context.properties = { core.daemon = true core.name = pipewire-0 support.dbus = false
    default.clock.rate = $VA_RATE default.clock.quantum = $VA_QUANTUM
    default.clock.min-quantum = 16 default.clock.max-quantum = $VA_QUANTUM }
context.spa-libs = { audio.convert.* = audioconvert/libspa-audioconvert support.* = support/libspa-support }
context.modules = [
    { name = libpipewire-module-rt args = { nice.level = 0 rt.prio = 88 rt.time.soft = 500000 rt.time.hard = 500000 } flags = [ ifexists nofail ] }
    $(for m in protocol-native profiler metadata spa-node-factory client-node access adapter link-factory session-manager; do
        echo "{ name = libpipewire-module-$m }"; done)
]
context.objects = [
    { factory = spa-node-factory args = { factory.name = support.node.driver node.name = clock node.group = va priority.driver = 20000 } }
    $(node array Audio/Duplex "$VA_MAP")
    $(node speaker Audio/Sink "$VA_MAP")
    $(node tap Audio/Sink "$VA_TAP_MAP")
]
EOF
# Linking policy only: WirePlumber never looks at real sound cards, cameras or Bluetooth.
sed -e 's/name = main.lua.*/name = libwireplumber-module-metadata, type = module }/' \
    -e 's/name = bluetooth.lua.*/name = libwireplumber-module-default-nodes, type = module }/' \
    -e 's/^context.properties = {/& support.dbus = false/' \
    /usr/share/wireplumber/wireplumber.conf >"$dir/wireplumber.conf"
cat >"$ALSA_CONFIG_PATH" <<EOF
pcm.array { type pipewire capture_node array hint { show on description "Virtual array" } }
pcm.speaker { type pipewire playback_node speaker hint { show on description "Virtual speaker" } }
pcm.default { type pipewire capture_node array playback_node speaker hint.show on }
EOF

pipewire -c "$dir/pipewire.conf" >"$dir/pipewire.log" 2>&1 &
export VA_SERVER_PID=$!; pids=($!)
await pw-cli info 0
wireplumber -c "$dir/wireplumber.conf" >"$dir/wireplumber.log" 2>&1 &
pids=($! "${pids[@]}")
i=0
for c in ${VA_MAP//,/ }; do
    await pw-link "array:capture_$c" "tap:playback_AUX$i"
    await pw-link "speaker:monitor_$c" "tap:playback_AUX$((n + i))"
    i=$((i + 1))
done

"$@" <&0 &
pids=($! "${pids[@]}")
status=0; wait $! || status=$?
pids=("${pids[@]:1}")
exit $status
