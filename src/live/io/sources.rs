//! Inputs that are no device: a recording, or raw PCM on standard input.

use std::io::{self, ErrorKind, IsTerminal, Read};

use super::pcm;
use crate::config::{Config, Endpoint, PcmFormat};
use crate::files::Reader;
use crate::live::error::{Error, Task};
use crate::live::pipeline::{Capture, Pace};
use crate::live::status::Port;

const CHUNK_FRAMES: usize = 4096;

pub enum Source {
    File(Box<Reader>),
    Pipe(PcmFormat),
}

impl Source {
    /// Opens the config's input, which must be a file or the pipe.
    pub fn open(config: &Config) -> Result<(Self, Port), Error> {
        let port = |id: &str, name: &str, channels, rate_hz| Port {
            id: id.into(),
            name: name.into(),
            channels,
            rate_hz,
        };
        if let Endpoint::File(path) = config.source() {
            let (file, name) = (Reader::open(path)?, path.to_string_lossy());
            if let Some(rate_hz) = config.rate.filter(|&rate_hz| rate_hz != file.rate_hz()) {
                let actual = file.rate_hz();
                return Err(Error::Refused(format!(
                    "{name} is at {actual} Hz, not {rate_hz}: leave `rate` out"
                )));
            }
            let port = port(&name, "a file", file.channels(), file.rate_hz());
            return Ok((Self::File(Box::new(file)), port));
        }
        if io::stdin().is_terminal() {
            return Err(Error::Pipe("it is a terminal: pipe raw PCM into it".into()));
        }
        let array = config.preset()?;
        let channels = config.channels.or(array.map(|array| array.channels));
        let rate_hz = config.rate.or(array.map(|array| array.rate_hz));
        let format = config.input_format.unwrap_or_default();
        let port = port(
            "-",
            &format!("raw {format}"),
            channels.unwrap_or(0),
            rate_hz.unwrap_or(0),
        );
        Ok((Self::Pipe(format), port))
    }

    /// Feeds `capture` on a new thread, which ends with the input or with the pipeline.
    pub fn start(self, mut capture: Capture, channels: usize, played: bool) -> Result<Task, Error> {
        Task::spawn("source", move || match self {
            Self::File(mut file) => {
                let mut samples = vec![0.0; CHUNK_FRAMES * channels];
                loop {
                    let frames = file.read(&mut samples)?;
                    if frames == 0 || !capture.feed(&samples[..frames * channels], Pace::RealTime) {
                        return Ok(());
                    }
                }
            }
            Self::Pipe(format) => {
                let redirected =
                    same_file::Handle::stdin().and_then(|stdin| stdin.as_file().metadata());
                let pace = match (redirected.is_ok_and(|from| from.is_file()), played) {
                    (true, true) => Pace::RealTime,
                    (true, false) => Pace::Learner,
                    (false, true) => Pace::PlayedPipe,
                    (false, false) => Pace::Pipe,
                };
                read_pcm(io::stdin(), format, channels, |samples| {
                    capture.feed(samples, pace)
                })
            }
        })
    }
}

/// Hands on whole frames as soon as they arrive, until the end or until `take` says false.
fn read_pcm(
    mut pipe: impl Read,
    format: PcmFormat,
    channels: usize,
    mut take: impl FnMut(&[f32]) -> bool,
) -> Result<(), Error> {
    let frame_bytes = channels * pcm::sample_bytes(format);
    let mut bytes = vec![0; CHUNK_FRAMES * frame_bytes];
    let (mut filled, mut first) = (0, true);
    loop {
        filled += match pipe.read(&mut bytes[filled..]) {
            Ok(0) if first => return Err(Error::Pipe("it ended before any audio came".into())),
            Ok(0) => return Ok(()),
            Ok(count) => count,
            Err(error) if error.kind() == ErrorKind::Interrupted => continue,
            Err(error) => return Err(Error::Pipe(error.to_string())),
        };
        // A header would be heard as a click and would rotate the channels.
        if first
            && [b"RIFF", b"RF64", b"fLaC"]
                .iter()
                .any(|magic| bytes.starts_with(*magic))
        {
            let advice = "it starts with a file header. Send raw PCM (arecord -t raw), or give the file's name as the `input`";
            return Err(Error::Pipe(advice.into()));
        }
        let whole = filled / frame_bytes * frame_bytes;
        first &= whole == 0;
        if !take(&pcm::decode(format, &bytes[..whole]).collect::<Vec<_>>()) {
            return Ok(());
        }
        bytes.copy_within(whole..filled, 0);
        filled -= whole;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_survive_reads_that_end_inside_a_sample() {
        let bytes: Vec<u8> = (1..=19).collect();
        let pipe = bytes[..5].chain(&bytes[5..6]).chain(&bytes[6..]);
        let mut got = Vec::new();
        let take = |samples: &[f32]| {
            got.extend_from_slice(samples);
            samples.len().is_multiple_of(3)
        };
        read_pcm(pipe, PcmFormat::S16le, 3, take).unwrap();
        assert_eq!(
            got,
            pcm::decode(PcmFormat::S16le, &bytes[..18]).collect::<Vec<_>>()
        );
    }
}
