//! Decodes WAV.

use std::fs::File;
use std::io::{ErrorKind, Read, Seek, SeekFrom, Take};

use audioadapter_sample::sample::{ALAW, BytesSample, MULAW, RawSample};
use waveadapter::{FmtChunk, WavError, header::read_wav_header};

use super::decoder::{Decoder, Opened, Shape, Unreadable};
use crate::dsp::lanes::vectorised;

const BLOCK_BYTES: usize = 1 << 16;
/// Recorders that cannot go back to the header write a length near 2 or 4 GiB into it.
const PLACEHOLDER_BYTES: u64 = 0x7fff_0000;

/// Adds the samples that some bytes hold.
type Convert = fn(&[u8], &mut Vec<f32>);

pub(super) struct Wav {
    data: Take<File>,
    frame_bytes: usize,
    convert: Convert,
    bytes: Vec<u8>,
}

impl Wav {
    pub fn open(mut file: File) -> Opened {
        let header = read_wav_header(&mut file).map_err(|error| match error {
            WavError::Io(error) if error.kind() != ErrorKind::UnexpectedEof => error.into(),
            error => Unreadable::Damaged(error.to_string()),
        })?;
        let frame_bytes = usize::from(header.fmt.block_align);
        let sample_bytes = frame_bytes / header.channels();
        let convert = converter(&header.fmt, sample_bytes)
            .filter(|_| sample_bytes * header.channels() == frame_bytes)
            .ok_or_else(|| {
                Unreadable::Format("a WAV in a compressed or unknown encoding".into())
            })?;

        // A recorder that was killed, or that ran past 4 GiB, leaves a length that means nothing.
        let present = file.metadata()?.len().saturating_sub(header.data_offset);
        let mut promised = header.data_length;
        let is_riff = header.ds64_sample_count.is_none();
        let too_long = promised >= PLACEHOLDER_BYTES || present > u64::from(u32::MAX);
        if header.chunks_after.is_empty() && (promised == 0 || is_riff && too_long) {
            promised = present;
        }
        let shape = Shape {
            channels: header.channels(),
            rate_hz: header.fmt.sample_rate,
            frames: Some(promised / frame_bytes as u64),
        };
        file.seek(SeekFrom::Start(header.data_offset))?;
        let wav = Self {
            data: file.take(promised),
            frame_bytes,
            convert,
            bytes: Vec::new(),
        };
        Ok((shape, Box::new(wav)))
    }
}

impl Decoder for Wav {
    fn decode(&mut self, block: &mut Vec<f32>) -> Result<(), Unreadable> {
        let wanted = BLOCK_BYTES.next_multiple_of(self.frame_bytes) as u64;
        self.bytes.clear();
        let got = self
            .data
            .by_ref()
            .take(wanted)
            .read_to_end(&mut self.bytes)?;
        let frames = &self.bytes[..got - got % self.frame_bytes];
        (self.convert)(frames, block);
        Ok(())
    }
}

/// A [`Convert`] from how to read one sample, whose width is then known to the loop.
macro_rules! each {
    ($sample:expr) => {
        |bytes, block| {
            let (samples, first) = (bytes.as_chunks().0, block.len());
            block.resize(first + samples.len(), 0.0);
            vectorised!(|_| {
                for (place, value) in block[first..].iter_mut().zip(samples.iter().map($sample)) {
                    *place = value;
                }
            })
        }
    };
}

/// How to read samples. The width in the file decides, since unused bits are the low ones.
fn converter(fmt: &FmtChunk, sample_bytes: usize) -> Option<Convert> {
    const INTEGER: u16 = 1;
    const FLOAT: u16 = 3;
    const A_LAW: u16 = 6;
    const MU_LAW: u16 = 7;
    let code = fmt
        .sub_format()
        .map_or(fmt.format_code, |id| u16::from_le_bytes([id[0], id[1]]));
    Some(match (code, sample_bytes) {
        (INTEGER, 1) => each!(|&[byte]| (f32::from(byte) - 128.0) / 128.0),
        (INTEGER, 2) => each!(signed::<2>),
        (INTEGER, 3) => each!(signed::<3>),
        // What `arecord -f S24_LE` writes: the exception, with the unused byte on top.
        (INTEGER, 4) if fmt.bits_per_sample == 24 && !fmt.is_extensible() => {
            each!(|&[a, b, c, _]| signed(&[a, b, c]))
        }
        (INTEGER, 4) => each!(signed::<4>),
        (INTEGER, 5) => each!(signed::<5>),
        (INTEGER, 6) => each!(signed::<6>),
        (INTEGER, 7) => each!(signed::<7>),
        (INTEGER, 8) => each!(signed::<8>),
        (FLOAT, 4) => each!(|&bytes| f32::from_le_bytes(bytes)),
        (FLOAT, 8) => each!(|&bytes| f64::from_le_bytes(bytes) as f32),
        (A_LAW, 1) => each!(|bytes: &[u8; 1]| ALAW::from_slice(bytes).to_scaled_float::<f32>()),
        (MU_LAW, 1) => each!(|bytes: &[u8; 1]| MULAW::from_slice(bytes).to_scaled_float::<f32>()),
        _ => return None,
    })
}

/// A little-endian integer, as a fraction of full scale. Only its four highest bytes count.
#[inline(always)]
fn signed<const N: usize>(bytes: &[u8; N]) -> f32 {
    let shift_in = |word: u32, &byte: &u8| word >> 8 | u32::from(byte) << 24;
    bytes.iter().fold(0, shift_in) as i32 as f32 / -(i32::MIN as f32)
}
