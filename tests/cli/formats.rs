//! Files as recorders leave them.

use std::fs;

use proptest::prelude::*;
use unbabble::files::{ReadError, Reader};

use crate::Folder;

const FLAC: &[u8] = include_bytes!("../../assets/voices/1.flac");

/// A stereo WAV at 16 kHz with the plainest header.
fn wav(code: u16, bits: u16, sample_bytes: u16, declared: u32, data: &[u8]) -> Vec<u8> {
    let fields: &[&[u8]] = &[
        b"RIFF",
        &declared.saturating_add(36).to_le_bytes(),
        b"WAVEfmt \x10\0\0\0",
        &code.to_le_bytes(),
        &2u16.to_le_bytes(),
        &16_000u32.to_le_bytes(),
        &(32_000 * u32::from(sample_bytes)).to_le_bytes(),
        &(2 * sample_bytes).to_le_bytes(),
        &bits.to_le_bytes(),
        b"data",
        &declared.to_le_bytes(),
        data,
    ];
    fields.concat()
}

fn decode(bytes: &[u8]) -> Result<Vec<f32>, ReadError> {
    let folder = Folder::new();
    fs::write(folder.path("sound"), bytes).unwrap();
    Reader::open(folder.path("sound"))?.read_to_end()
}

#[test]
fn every_encoding_gives_the_same_samples() {
    let floats = [0.5f32, -0.25].map(f32::to_le_bytes).concat();
    let doubles = [0.5f64, -0.25].map(f64::to_le_bytes).concat();
    let encodings: [(u16, u16, &[u8]); 10] = [
        (1, 8, &[0xc0, 0x60]),
        (1, 12, &[0, 0x40, 0, 0xe0]),
        (1, 16, &[0, 0x40, 0, 0xe0]),
        (1, 24, &[0, 0, 0x40, 0, 0, 0xe0]),
        (1, 24, &[0, 0, 0x40, 0, 0, 0, 0xe0, 0xff]),
        (1, 32, &[0, 0, 0, 0x40, 0, 0, 0, 0xe0]),
        (3, 32, &floats),
        (3, 64, &doubles),
        (6, 8, &[0xa5, 0x35]),
        (7, 8, &[0x8f, 0x1f]),
    ];
    for (code, bits, data) in encodings {
        let samples = decode(&wav(
            code,
            bits,
            data.len() as u16 / 2,
            data.len() as u32,
            data,
        ))
        .unwrap();
        let step = if code > 3 { 0.02 } else { 0.0 };
        let error = (samples[0] - 0.5).abs().max((samples[1] + 0.25).abs());
        assert!(
            samples.len() == 2 && error <= step,
            "{code} {bits}: {samples:?}"
        );
    }
}

#[test]
fn a_recording_that_was_killed_is_read_as_far_as_it_goes() {
    for declared in [0, 4000, 0x7fff_f000, 0x8000_0000, u32::MAX] {
        let samples = decode(&wav(1, 16, 2, declared, &[0, 0x40, 0, 0xe0, 0, 0x40, 0]));
        assert_eq!(samples.unwrap(), [0.5, -0.25], "{declared}");
    }
    let (whole, half) = (
        decode(FLAC).unwrap(),
        decode(&FLAC[..FLAC.len() / 2]).unwrap(),
    );
    assert!(half.len() > whole.len() / 3 && whole.starts_with(&half));
}

#[test]
fn a_file_that_was_cut_short_is_separated_with_a_warning() {
    let folder = Folder::with_input(2);
    let bytes = fs::read(folder.path("in.wav")).unwrap();
    fs::write(folder.path("in.wav"), &bytes[..bytes.len() / 2]).unwrap();
    let outcome = folder.succeeds("separate in.wav -o out.wav");
    assert!(
        outcome.stderr.contains("1.0 s of the 2.0 s"),
        "{}",
        outcome.stderr
    );
}

#[test]
fn damage_in_a_flac_file_is_not_skipped_in_silence() {
    let mut damaged = FLAC.to_vec();
    damaged[FLAC.len() / 2] ^= 0x55;
    assert!(
        decode(&damaged)
            .unwrap_err()
            .to_string()
            .contains("audio is missing at")
    );
}

#[test]
fn what_cannot_be_separated_is_refused_with_the_reason() {
    let folder = Folder::new();
    let files: [(&[u8], &str); 8] = [
        (b"", "empty"),
        (
            b"These are the minutes of the meeting.",
            "neither WAV nor FLAC",
        ),
        (b"RIFX\0\0\0\0WAVE", "big-endian"),
        (b"RIFF\0\0\0\0WAVE", "damaged"),
        (FLAC, "mono"),
        (&wav(2, 4, 128, 0, &[]), "compressed"),
        (&wav(1, 16, 2, 0, &[]), "too short"),
        (&wav(1, 16, 2, 400, &[1; 400]), "too short"),
    ];
    for (bytes, reason) in files {
        fs::write(folder.path("in.wav"), bytes).unwrap();
        folder.refuses("separate in.wav -o out", 3, reason);
    }
    folder.refuses("separate absent.wav -o out", 3, "absent.wav");
    folder.refuses("separate . -o out", 3, "folder");
    folder.write("wide.wav", &[0.0; 17], 17);
    folder.refuses("separate wide.wav -o out", 3, "--mics");
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_header_makes_the_reader_panic(flac: bool, changes in prop::collection::vec((0..44usize, any::<u8>()), 1..4)) {
        let mut bytes = if flac { FLAC[..12_000].to_vec() } else { wav(1, 16, 2, 64, &[7; 64]) };
        for (place, byte) in changes {
            bytes[place] = byte;
        }
        if let Err(error) = decode(&bytes) {
            prop_assert!(error.to_string().contains("sound"));
        }
    }
}
