//! Between the input's rate and the lower one at which voices are separated.

use crate::dsp::lanes::TINY;
use crate::dsp::multirate::{Decimator, add_interpolated};
use crate::separator::plan::Plan;

/// The time between changes in who has the treble.
const HOP_SECONDS: f32 = 0.008;

/// One channel at `1 / factor` of its rate, aligned with it.
pub fn lowered(channel: &[f32], factor: usize) -> Vec<f32> {
    let (mut decimator, mut low) = (Decimator::new(factor), Vec::new());
    decimator.process(channel, &mut low);
    decimator.process(&vec![0.0; 2 * Decimator::LAG * factor], &mut low);
    low.truncate(channel.len().div_ceil(factor));
    low
}

/// The voices at the rate of `mic`. What they lack of it, the treble, goes to whoever has the octave below.
pub fn raised(voices: Vec<Vec<f32>>, mic: &[f32], plan: &Plan) -> Vec<Vec<f32>> {
    let (factor, length) = (plan.factor, plan.rate.frames(HOP_SECONDS));
    if factor == 1 {
        return voices;
    }
    let (reach, mut kernel) = (Decimator::LAG * factor, Decimator::low_pass(factor));
    kernel.iter_mut().for_each(|tap| *tap *= factor as f32);
    let raise = |voice: &Vec<f32>| {
        let mut high = vec![0.0; voice.len() * factor + kernel.len()];
        add_interpolated(&mut high, voice, factor, &kernel);
        high[reach..][..mic.len()].to_vec()
    };
    let mut raised: Vec<Vec<f32>> = voices.iter().map(raise).collect();
    let powers = Vec::from_iter(voices.iter().map(|voice| top_octave_powers(voice, length)));
    let span = length * factor;
    for (hop, mic) in mic.chunks(span).enumerate() {
        let share = |own: &[f32], hop: usize| {
            own[hop] / powers.iter().map(|powers| powers[hop]).sum::<f32>()
        };
        let shares = Vec::from_iter(powers.iter().map(|own| [0, 1].map(|n| share(own, hop + n))));
        for (n, sample) in mic.iter().enumerate() {
            let frame = hop * span + n;
            let treble = sample - raised.iter().map(|voice| voice[frame]).sum::<f32>();
            for (voice, [from, to]) in raised.iter_mut().zip(&shares) {
                voice[frame] += treble * (from + (to - from) * n as f32 / span as f32);
            }
        }
    }
    raised
}

/// The power of the fourth difference around the start of each hop, and around the end of the last.
fn top_octave_powers(voice: &[f32], length: usize) -> Vec<f32> {
    let power = |hop: usize| {
        let around = &voice[hop.saturating_sub(1) * length..voice.len().min((hop + 1) * length)];
        let difference = |x: &[f32]| x[0] + x[4] - 4.0 * (x[1] + x[3]) + 6.0 * x[2];
        around
            .windows(5)
            .map(difference)
            .map(|x| x * x)
            .sum::<f32>()
            + TINY
    };
    (0..=voice.len().div_ceil(length)).map(power).collect()
}
