//! Decodes WAV.

use std::fs::File;
use std::io::{ErrorKind, Read, Seek, SeekFrom, Take};

use audioadapter_sample::sample::{ALAW, BytesSample, MULAW, RawSample};
use waveadapter::{FmtChunk, WavError, header::read_wav_header};

use super::Shape;
use super::reader::{Decoder, Opened, Unreadable};

const BLOCK_BYTES: usize = 1 << 16;
/// Recorders that cannot go back to the header write a length near 2 or 4 GiB into it.
const PLACEHOLDER_BYTES: u64 = 0x7fff_0000;

type Convert = fn(&[u8]) -> f32;

pub(super) struct Wav {
    data: Take<File>,
    frame_bytes: usize,
    sample_bytes: usize,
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
            sample_bytes,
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
        block.extend(frames.chunks_exact(self.sample_bytes).map(self.convert));
        Ok(())
    }
}

/// How to read one sample. The width in the file decides, since unused bits are the low ones.
fn converter(fmt: &FmtChunk, sample_bytes: usize) -> Option<Convert> {
    const INTEGER: u16 = 1;
    const FLOAT: u16 = 3;
    const A_LAW: u16 = 6;
    const MU_LAW: u16 = 7;
    let code = fmt
        .sub_format()
        .map_or(fmt.format_code, |id| u16::from_le_bytes([id[0], id[1]]));
    Some(match (code, sample_bytes) {
        (INTEGER, 1) => |b| (f32::from(b[0]) - 128.0) / 128.0,
        // What `arecord -f S24_LE` writes: the exception, with the unused byte on top.
        (INTEGER, 4) if fmt.bits_per_sample == 24 && !fmt.is_extensible() => |b| signed(&b[..3]),
        (INTEGER, 2..=8) => signed,
        (FLOAT, 4) => |b| b.try_into().map_or(0.0, f32::from_le_bytes),
        (FLOAT, 8) => |b| b.try_into().map_or(0.0, f64::from_le_bytes) as f32,
        (A_LAW, 1) => |b| ALAW::from_slice(b).to_scaled_float(),
        (MU_LAW, 1) => |b| MULAW::from_slice(b).to_scaled_float(),
        _ => return None,
    })
}

/// A little-endian integer of up to eight bytes, as a fraction of full scale.
fn signed(bytes: &[u8]) -> f32 {
    let shift_in = |word: u64, &byte: &u8| word >> 8 | u64::from(byte) << 56;
    bytes.iter().fold(0, shift_in) as i64 as f32 / -(i64::MIN as f32)
}
