//! Raw PCM: interleaved little-endian samples with no header.

use crate::config::PcmFormat;
use crate::live::playback::within_full_scale;

pub fn sample_bytes(format: PcmFormat) -> usize {
    match format {
        PcmFormat::S16le => 2,
        PcmFormat::S24le => 3,
        PcmFormat::S32le | PcmFormat::F32le => 4,
    }
}

/// The samples in `bytes`, with full scale at 1.
pub fn decode(format: PcmFormat, bytes: &[u8]) -> impl Iterator<Item = f32> {
    bytes.chunks_exact(sample_bytes(format)).map(move |sample| {
        let mut word = [0; 4];
        word[4 - sample.len()..].copy_from_slice(sample);
        match format {
            PcmFormat::F32le => f32::from_le_bytes(word),
            _ => i32::from_le_bytes(word) as f32 / -(i32::MIN as f32),
        }
    })
}

/// Appends `samples` to `bytes`, clipped to full scale.
pub fn encode(format: PcmFormat, samples: &[f32], bytes: &mut Vec<u8>) {
    let width = sample_bytes(format);
    let full_scale = (1i64 << (8 * width - 1)) as f64;
    for sample in samples.iter().copied().map(within_full_scale) {
        let whole = (f64::from(sample) * full_scale)
            .round()
            .min(full_scale - 1.0) as i32;
        let word = match format {
            PcmFormat::F32le => sample.to_le_bytes(),
            _ => whole.to_le_bytes(),
        };
        bytes.extend_from_slice(&word[..width]);
    }
}

#[cfg(test)]
mod tests {
    use clap::ValueEnum;

    use super::*;

    #[test]
    fn samples_survive_every_format_and_loud_ones_clip() {
        let samples = [
            0.0,
            0.25,
            -0.7,
            1.0,
            -1.0,
            1.5,
            -80.0,
            f32::INFINITY,
            f32::NAN,
        ];
        let expected = [0.0, 0.25, -0.7, 1.0, -1.0, 1.0, -1.0, 1.0, 0.0];
        for &format in PcmFormat::value_variants() {
            let mut bytes = Vec::new();
            encode(format, &samples, &mut bytes);
            assert_eq!(bytes.len(), samples.len() * sample_bytes(format));
            for (got, expected) in decode(format, &bytes).zip(expected) {
                assert!((got - expected).abs() < 4e-5, "{format:?}: {got}");
            }
        }
    }

    #[test]
    fn the_bytes_are_little_endian() {
        let mut bytes = Vec::new();
        encode(PcmFormat::S24le, &[0.5, -0.5], &mut bytes);
        assert_eq!(bytes, [0, 0, 0x40, 0, 0, 0xc0]);
    }
}
