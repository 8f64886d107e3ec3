//! Decodes FLAC.

use std::io::ErrorKind;

use symphonia::core::codecs::audio::{AudioDecoder, AudioDecoderOptions};
use symphonia::core::errors::Error;
use symphonia::core::formats::{FormatReader, TrackType, probe::Hint};
use symphonia::core::io::{MediaSource, MediaSourceStream};
use symphonia::default::{get_codecs, get_probe};

use super::decoder::{Decoder, Opened, Shape, Unreadable};

pub(super) struct Flac {
    packets: Box<dyn FormatReader>,
    codec: Box<dyn AudioDecoder>,
    shape: Shape,
    frames_decoded: u64,
}

impl Flac {
    pub fn open(source: Box<dyn MediaSource>) -> Opened {
        let foreign = || Unreadable::Format("neither WAV nor FLAC".into());
        let stream = MediaSourceStream::new(source, Default::default());
        let probed =
            get_probe().probe(&Hint::new(), stream, Default::default(), Default::default());
        let packets = probed.map_err(|error| match error {
            Error::Unsupported(_) => foreign(),
            error => error.into(),
        })?;
        let track = packets
            .default_track(TrackType::Audio)
            .ok_or_else(foreign)?;
        let params = track
            .codec_params
            .as_ref()
            .and_then(|params| params.audio());
        let params = params.ok_or_else(foreign)?;
        let shape = Shape {
            channels: params.channels.as_ref().ok_or_else(foreign)?.count(),
            rate_hz: params.sample_rate.ok_or_else(foreign)?,
            frames: track.num_frames,
        };
        let codec = get_codecs().make_audio_decoder(params, &AudioDecoderOptions::default())?;
        let flac = Self {
            packets,
            codec,
            shape,
            frames_decoded: 0,
        };
        Ok((shape, Box::new(flac)))
    }
}

impl Decoder for Flac {
    fn decode(&mut self, block: &mut Vec<f32>) -> Result<(), Unreadable> {
        let packet = match self.packets.next_packet() {
            Ok(Some(packet)) => packet,
            Ok(None) => return Ok(()),
            Err(Error::IoError(error)) if error.kind() == ErrorKind::UnexpectedEof => return Ok(()),
            Err(error) => return Err(error.into()),
        };
        // Packets that fail their checksum are skipped without a word, which would shift all later audio.
        let in_place = packet.pts.get() as u64 == self.frames_decoded;
        let audio = self.codec.decode(&packet)?;
        if !in_place || audio.num_planes() != self.shape.channels {
            let seconds = self.frames_decoded as f64 / f64::from(self.shape.rate_hz);
            let what = format!("audio is missing at {seconds:.1} s: `flac -dF` recovers the rest");
            return Err(Unreadable::Damaged(what));
        }
        self.frames_decoded += audio.frames() as u64;
        audio.copy_to_vec_interleaved(block);
        Ok(())
    }
}

impl From<Error> for Unreadable {
    fn from(error: Error) -> Self {
        match error {
            Error::IoError(error) if error.kind() != ErrorKind::UnexpectedEof => Self::Io(error),
            error => Self::Damaged(error.to_string()),
        }
    }
}
