//! Three synthetic voices that are built into the program. `assets/voices` says how they were made.

use realfft::RealFftPlanner;

use crate::files::Reader;

/// What each voice talks about.
pub const VOICE_TOPICS: [&str; 3] = ["baking bread", "a night train", "Jupiter's moons"];

const RECORDINGS: [&[u8]; 3] = [
    include_bytes!("../../assets/voices/1.flac"),
    include_bytes!("../../assets/voices/2.flac"),
    include_bytes!("../../assets/voices/3.flac"),
];
const RATE_HZ: u32 = 16_000;
/// How far into the recording a reused voice starts.
const REUSE_OFFSET_SECONDS: usize = 13;

/// Over 30 s of dry speech with nothing above 8 kHz: 0 and 2 are women, 1 is a man.
///
/// From 3 on the voices come round again, starting elsewhere in their texts.
pub fn voice(index: usize, rate_hz: u32) -> Vec<f32> {
    let (round, recording) = (
        index / RECORDINGS.len(),
        RECORDINGS[index % RECORDINGS.len()],
    );
    let mut speech = Reader::built_in("a built-in voice", recording)
        .and_then(|mut reader| reader.read_to_end())
        .expect("the built-in voices are valid FLAC");
    let start = round.wrapping_mul(REUSE_OFFSET_SECONDS * RATE_HZ as usize) % speech.len();
    speech.rotate_left(start);
    if rate_hz == RATE_HZ {
        return speech;
    }
    let frames = speech.len() as u64 * u64::from(rate_hz) / u64::from(RATE_HZ);
    resample_loop(speech, frames.max(1) as usize)
}

/// For a sound that repeats, cutting or padding its spectrum is exact.
fn resample_loop(mut samples: Vec<f32>, frames: usize) -> Vec<f32> {
    let mut planner = RealFftPlanner::new();
    let (forward, inverse) = (
        planner.plan_fft_forward(samples.len()),
        planner.plan_fft_inverse(frames),
    );
    let (mut bins, mut resampled) = (forward.make_output_vec(), inverse.make_output_vec());
    forward
        .process(&mut samples, &mut bins)
        .expect("the lengths are the plan's");
    bins.truncate(frames / 2);
    bins.resize(frames / 2 + 1, 0.0.into());
    bins.iter_mut().for_each(|bin| *bin /= samples.len() as f32);
    inverse
        .process(&mut bins, &mut resampled)
        .expect("the outer bins are real");
    resampled
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_voice_is_long_and_the_same_at_another_rate() {
        for index in 0..4 {
            let (plain, fast) = (voice(index, 16_000), voice(index, 32_000));
            assert!(plain.len() >= 30 * 16_000 && plain.iter().any(|&x| x > 0.3));
            assert_eq!(fast.len(), 2 * plain.len());
            assert!(
                plain
                    .iter()
                    .zip(fast.iter().step_by(2))
                    .all(|(a, b)| (a - b).abs() < 1e-4)
            );
        }
    }
}
