//! Simulated audio with its ground truth, and how well a separation matches that.

use std::ops::Range;

/// A stretch of a scene.
#[derive(Clone, Debug, PartialEq)]
pub struct Take {
    /// Channels in each frame of `mix`.
    pub mics: usize,
    /// What the array hears, interleaved.
    pub mix: Vec<f32>,
    /// Each talker alone at the first mic, echoes included: what a perfect separator would give.
    pub talkers: Vec<Vec<f32>>,
}

/// How well one talker came out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Score {
    /// The output channel that carries them, unless the channels ran out or they were silent.
    pub output: Option<usize>,
    /// That channel's signal-to-error ratio less the first mic's. Without a channel it is 0.
    pub gain_db: f32,
}

impl Take {
    /// No audio yet.
    pub fn new(mics: usize) -> Self {
        let (mix, talkers) = Default::default();
        Self { mics, mix, talkers }
    }

    /// Its length.
    pub fn frames(&self) -> usize {
        self.mix.len() / self.mics.max(1)
    }

    /// Adds the stretch that follows. A talker who is new in it was silent before.
    pub fn append(&mut self, next: &Self) {
        while self.talkers.len() < next.talkers.len() {
            self.talkers.push(vec![0.0; self.frames()]);
        }
        self.mix.extend(&next.mix);
        for (talker, more) in self.talkers.iter_mut().zip(&next.talkers) {
            talker.extend(more);
        }
    }

    /// Removes and returns up to `frames` frames from the start.
    pub fn take_front(&mut self, frames: usize) -> Self {
        let front = |samples: &mut Vec<f32>, count: usize| {
            samples.drain(..count.min(samples.len())).collect()
        };
        Self {
            mics: self.mics,
            mix: front(&mut self.mix, frames * self.mics),
            talkers: self
                .talkers
                .iter_mut()
                .map(|talker| front(talker, frames))
                .collect(),
        }
    }

    /// Scores each talker over some frames of `outputs`, which are interleaved and aligned with the mix.
    ///
    /// Everything but the talker counts as error: other voices, noise, and any change of level, timing or
    /// timbre. Talkers get a channel each for the whole stretch, the best-matching pair first.
    pub fn score(&self, outputs: &[f32], channels: usize, frames: Range<usize>) -> Vec<Score> {
        let ratio_db = |talker: usize, audio: &[f32], channel: usize, channels: usize| {
            let pairs = self.talkers[talker]
                .iter()
                .zip(audio.iter().skip(channel).step_by(channels.max(1)));
            let (mut signal, mut error) = (0.0, f64::MIN_POSITIVE);
            for (&wanted, &got) in pairs.take(frames.end).skip(frames.start) {
                signal += f64::from(wanted).powi(2);
                error += f64::from(got - wanted).powi(2);
            }
            (10.0 * (signal.log10() - error.log10())) as f32
        };
        let mut pairs: Vec<_> = (0..self.talkers.len())
            .flat_map(|talker| (0..channels).map(move |channel| (talker, channel)))
            .map(|(talker, channel)| {
                (
                    ratio_db(talker, outputs, channel, channels),
                    talker,
                    channel,
                )
            })
            .filter(|pair| pair.0.is_finite())
            .collect();
        pairs.sort_by(|a, b| b.0.total_cmp(&a.0));
        let unmatched = Score {
            output: None,
            gain_db: 0.0,
        };
        let mut scores = vec![unmatched; self.talkers.len()];
        for (after_db, talker, channel) in pairs {
            if scores[talker].output.is_none() && scores.iter().all(|s| s.output != Some(channel)) {
                scores[talker] = Score {
                    output: Some(channel),
                    gain_db: after_db - ratio_db(talker, &self.mix, 0, self.mics),
                };
            }
        }
        scores
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn swapped_outputs_with_a_tenth_of_the_other_voice_gain_20_db() {
        let take = Take {
            mics: 1,
            mix: vec![9.0, 1.0, 2.0],
            talkers: vec![vec![9.0, 1.0, 0.0], vec![0.0, 0.0, 2.0]],
        };
        let outputs = [5.0, 5.0, 5.0, 0.1, 0.0, 1.0, 2.0, 0.0, 0.2];
        let scores = take.score(&outputs, 3, 1..3);
        assert_eq!([scores[0].output, scores[1].output], [Some(2), Some(0)]);
        assert!(scores.iter().all(|s| (s.gain_db - 20.0).abs() < 0.01));
    }
}
