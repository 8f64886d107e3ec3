//! An open device: its callbacks, and whether it is still alive.

use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

use cpal::traits::{DeviceTrait, StreamTrait};
use cpal::{ErrorKind, FromSample, I24, SampleFormat, SizedSample, StreamConfig};

use super::format::Format;
use crate::live::metrics::Server;
use crate::live::pipeline::priority::{self, Role, RtKit};
use crate::live::sync::{Count, Gauge, now_s};
use crate::live::{Capture, Error, Playback, Port, spawn};

/// A device that makes no callback for this long is given up. The first may take longer.
const STALLED_S: f64 = 1.0;
const STARTING_S: f64 = 3.0;
const OPENING: Duration = Duration::from_secs(2);
/// How long closing is waited for. With its server gone, a stream may never close.
const CLOSING: Duration = Duration::from_millis(250);

/// What the callbacks tell the owner.
#[derive(Default)]
struct Health {
    called_at_s: Gauge,
    xruns: Count,
    fault: OnceLock<cpal::Error>,
    rtkit: RtKit,
}

impl Health {
    fn called(&self) {
        self.rtkit.claim();
        self.called_at_s.set(now_s());
    }
}

/// An open device. It runs until it is dropped, which never takes long.
pub struct Stream {
    /// The device, and the format that it was opened with.
    pub port: Port,
    stream: Option<cpal::Stream>,
    health: Arc<Health>,
    opened_at_s: f64,
}

/// Calls a function that is generic over the sample type.
macro_rules! with_samples {
    ($format:expr, $function:ident($($argument:expr),*)) => {
        match $format.samples {
            SampleFormat::I32 => $function::<i32>($($argument),*),
            SampleFormat::I24 => $function::<I24>($($argument),*),
            SampleFormat::I16 => $function::<i16>($($argument),*),
            SampleFormat::U16 => $function::<u16>($($argument),*),
            SampleFormat::U8 => $function::<u8>($($argument),*),
            _ => $function::<f32>($($argument),*),
        }
    };
}

impl Stream {
    pub(in crate::live) fn capture(format: &Format, mut capture: Capture) -> Result<Self, Error> {
        capture.reorder(format.device.entry.channel_order(format.port.channels));
        if let Some(server) = server(format) {
            capture.set_server(server);
        }
        Self::open(format, |config, health| {
            with_samples!(format, input(format, config, capture, health))
        })
    }

    pub(in crate::live) fn playback(
        format: &Format,
        mut playback: Playback,
    ) -> Result<Self, Error> {
        if let Some(server) = server(format) {
            playback.set_server(server);
        }
        Self::open(format, |config, health| {
            with_samples!(format, output(format, config, playback, health))
        })
    }

    fn open(
        format: &Format,
        build: impl FnOnce(StreamConfig, Arc<Health>) -> Result<cpal::Stream, cpal::Error> + Send,
    ) -> Result<Self, Error> {
        let config = StreamConfig {
            channels: format.port.channels as u16,
            sample_rate: format.port.rate_hz,
            buffer_size: format.buffer,
        };
        let entry = &format.device.entry;
        // Other hosts see to their own threads, and ALSA's plugins may spin.
        let promote = entry.host() == "pipewire" || entry.card.is_some();
        let build = || {
            let mut health = Health::default();
            if promote && !priority::promote(Role::Callback) {
                health.rtkit = RtKit::ask(Role::Callback, || ());
            }
            let health = Arc::new(health);
            build(config, Arc::clone(&health)).map(|stream| (stream, health))
        };
        // A stream's threads inherit the priority of the one that opens it. That is the only way to
        // reach PipeWire's own data thread, which wakes the callback's.
        let built = match promote {
            true => thread::scope(|scope| scope.spawn(build).join()),
            false => Ok(build()),
        };
        let built = built.map_err(|_| Error::Thread("opener"))?;
        let (stream, health) = built.map_err(|error| format.device.unavailable(&error))?;
        let playing = stream.play();
        let stream = Self {
            port: format.port.clone(),
            stream: Some(stream),
            health,
            opened_at_s: now_s(),
        };
        playing
            .map(|()| stream)
            .map_err(|error| format.device.unavailable(&error))
    }

    /// Whether it has ever made a callback.
    pub fn has_run(&self) -> bool {
        self.health.called_at_s.get() > 0.0
    }

    /// The overruns and underruns that the host has reported since this was last asked.
    pub(in crate::live) fn take_xruns(&self) -> usize {
        self.health.xruns.take() as usize
    }

    /// Why it must be opened again, if it must.
    pub fn fault(&self) -> Option<String> {
        let stalled = match self.has_run() {
            true => now_s() - self.health.called_at_s.get() > STALLED_S,
            false => now_s() - self.opened_at_s > STARTING_S,
        };
        let reported = self.health.fault.get().map(ToString::to_string);
        reported.or_else(|| stalled.then(|| "no audio is flowing".into()))
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        let (stream, (closed, closing)) = (self.stream.take(), crossbeam_channel::bounded::<()>(0));
        if spawn("closer", || drop((stream, closed))).is_ok() {
            let _ = closing.recv_timeout(CLOSING);
        }
    }
}

fn server(format: &Format) -> Option<Server> {
    match format.device.entry.host() {
        "jack" => Some(Server::Jack),
        // cpal puts a program's streams into one `node.group`, so one driver runs them all.
        "pipewire" => Some(Server::PipeWire),
        _ => None,
    }
}

fn on_error(health: Arc<Health>) -> impl FnMut(cpal::Error) + Send + 'static {
    move |error| match error.kind() {
        ErrorKind::Xrun => health.xruns.add(1),
        ErrorKind::DeviceChanged | ErrorKind::RealtimeDenied => {}
        // The stream is as good as dead, and ALSA would report that in a tight loop.
        _ => drop(
            health
                .fault
                .set(error)
                .inspect_err(|_| thread::sleep(Duration::from_millis(20))),
        ),
    }
}

fn input<S: SizedSample>(
    format: &Format,
    config: StreamConfig,
    mut capture: Capture,
    health: Arc<Health>,
) -> Result<cpal::Stream, cpal::Error>
where
    f32: FromSample<S>,
{
    let on_error = on_error(Arc::clone(&health));
    let samples_per_s = f64::from(config.sample_rate) * f64::from(config.channels);
    let on_data = move |samples: &[S], info: &cpal::InputCallbackInfo| {
        health.called();
        capture.push(samples, f32::from_sample_);
        let waited = info
            .timestamp()
            .callback
            .saturating_duration_since(info.timestamp().capture);
        let block = Duration::from_secs_f64(samples.len() as f64 / samples_per_s);
        capture.set_device_delay(waited.saturating_sub(block));
    };
    format
        .device
        .device
        .build_input_stream(config, on_data, on_error, Some(OPENING))
}

fn output<S: SizedSample + FromSample<f32>>(
    format: &Format,
    config: StreamConfig,
    mut playback: Playback,
    health: Arc<Health>,
) -> Result<cpal::Stream, cpal::Error> {
    let on_error = on_error(Arc::clone(&health));
    let on_data = move |samples: &mut [S], info: &cpal::OutputCallbackInfo| {
        health.called();
        playback.pull(samples, S::from_sample_);
        let times = info.timestamp();
        playback.set_device_delay(times.playback.saturating_duration_since(times.callback));
    };
    format
        .device
        .device
        .build_output_stream(config, on_data, on_error, Some(OPENING))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::live::playback::within_full_scale;

    #[test]
    fn no_device_format_wraps_round() {
        fn round_trip<S: SizedSample + FromSample<f32>>(sample: f32) -> f32
        where
            f32: FromSample<S>,
        {
            f32::from_sample_(S::from_sample_(within_full_scale(sample)))
        }
        for sample in [1.0, 1.5, 1e9, f32::INFINITY, -1.0, -1.5, -1e9] {
            let formats = [
                round_trip::<i32>,
                round_trip::<I24>,
                round_trip::<i16>,
                round_trip::<u16>,
                round_trip::<u8>,
            ];
            for round_trip in formats {
                assert!((round_trip(sample) - sample.signum()).abs() < 0.01);
            }
        }
        assert_eq!(
            I24::from_sample_(within_full_scale(2.0)).inner(),
            (1 << 23) - 1
        );
    }
}
