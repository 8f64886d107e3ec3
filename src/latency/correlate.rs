//! Finds how late one signal is in another: cross-correlation with the phase transform.

use std::f32::consts::PI;

use realfft::RealFftPlanner;
use serde::Serialize;

/// The signal is looked for in pieces this long, so that a drop-out spoils only one.
const PIECE_S: f32 = 0.5;
/// A peak counts if it is this many times the correlation's RMS. Chance gives about five.
const LEAST_PROMINENCE: f32 = 12.0;
/// Bins that are weaker than this share of the mean are not whitened in full.
const WEAK_SHARE: f32 = 0.01;

/// The delays of the pieces of a signal that were found again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct RoundTrip {
    /// The usual one.
    pub median_ms: f64,
    /// The shortest.
    pub least_ms: f64,
    /// The longest.
    pub most_ms: f64,
    /// Pieces found.
    pub found: usize,
    /// Pieces looked for.
    pub pieces: usize,
}

/// How late `sent` is in `received`, to the frame and up to `longest_s`, whatever its level and polarity.
/// Both are one channel and start at the same time. `None` unless most of it is found.
pub fn round_trip(
    sent: &[f32],
    received: &[f32],
    rate_hz: u32,
    longest_s: f32,
) -> Option<RoundTrip> {
    let [piece, longest] = [PIECE_S, longest_s].map(|s| (s * rate_hz as f32).max(1.0) as usize);
    let (mut planner, mut lags, mut pieces) = (RealFftPlanner::new(), Vec::new(), 0);
    for (index, sent) in sent.chunks_exact(piece).enumerate() {
        let later = received.get(index * piece..).unwrap_or_default();
        let later = &later[..later.len().min(longest.saturating_add(piece))];
        lags.extend(lag(&mut planner, sent, later));
        pieces += 1;
    }
    lags.sort_unstable();
    let ms = |index: usize| 1e3 * lags[index] as f64 / f64::from(rate_hz);
    (2 * lags.len() > pieces).then(|| RoundTrip {
        median_ms: ms(lags.len() / 2),
        least_ms: ms(0),
        most_ms: ms(lags.len() - 1),
        found: lags.len(),
        pieces,
    })
}

/// Where `piece` starts in `later`.
fn lag(planner: &mut RealFftPlanner<f32>, piece: &[f32], later: &[f32]) -> Option<usize> {
    let size = (piece.len() + later.len()).next_power_of_two().max(2);
    let forward = planner.plan_fft_forward(size);
    let spectrum = |mut samples: Vec<f32>| {
        let mut bins = forward.make_output_vec();
        samples.resize(size, 0.0);
        forward.process(&mut samples, &mut bins).ok().map(|()| bins)
    };
    // Whitening would turn the piece's cut ends into clicks, which match any other click.
    let taper = |(at, x): (usize, &f32)| x * (PI * at as f32 / piece.len() as f32).sin();
    let wanted = spectrum(piece.iter().enumerate().map(taper).collect())?;
    let mut cross = spectrum(later.to_vec())?;
    for (bin, wanted) in cross.iter_mut().zip(wanted) {
        *bin *= wanted.conj();
    }
    let weak = WEAK_SHARE * cross.iter().map(|bin| bin.norm()).sum::<f32>() / cross.len() as f32;
    cross.iter_mut().for_each(|bin| *bin /= bin.norm() + weak);
    let mut matches = vec![0.0; size];
    // Silence leaves bins that are no numbers, which this refuses.
    (planner.plan_fft_inverse(size))
        .process(&mut cross, &mut matches)
        .ok()?;

    let matches = &matches[..later.len()];
    let rms = (matches.iter().map(|x| x * x).sum::<f32>() / matches.len() as f32).sqrt();
    let sizes = matches.iter().map(|x| x.abs()).enumerate();
    let (at, peak) = sizes.max_by(|a, b| a.1.total_cmp(&b.1))?;
    (peak > LEAST_PROMINENCE * rms).then_some(at)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::room::voice;

    const RATE: usize = 16_000;

    #[test]
    fn a_faint_inverted_noisy_copy_with_an_echo_is_found_to_the_frame() {
        let (sent, mut rng) = (&voice(0, 16_000)[..3 * RATE], fastrand::Rng::with_seed(1));
        for _ in 0..8 {
            let late = rng.usize(..RATE);
            let mut received: Vec<f32> = (0..5 * RATE).map(|_| 1e-5 * rng.f32()).collect();
            for (at, x) in sent.iter().enumerate() {
                received[at + late] -= 0.01 * x;
                received[at + late + 90] += 0.005 * x;
            }
            let found = round_trip(sent, &received, 16_000, 1.0).unwrap();
            assert_eq!([found.least_ms, found.most_ms], [late as f64 / 16.0; 2]);
        }
    }

    #[test]
    fn a_delay_that_changes_shows_in_the_range() {
        let mut rng = fastrand::Rng::with_seed(1);
        let sent: Vec<f32> = (0..3 * RATE).map(|_| rng.f32() - 0.5).collect();
        let (early, late) = sent.split_at(2 * RATE);
        let received = [&[0.0; 160], early, &[0.0; 320], late].concat();
        let found = round_trip(&sent, &received, 16_000, 1.0).unwrap();
        assert_eq!([found.median_ms, found.most_ms], [10.0, 30.0]);
    }

    #[test]
    fn nothing_is_found_in_silence_or_in_another_sound() {
        let sent = &voice(0, 16_000)[..4 * RATE];
        for received in [vec![], vec![0.0; 5 * RATE], voice(1, 16_000)] {
            assert_eq!(round_trip(sent, &received, 16_000, 1.0), None);
        }
    }
}
