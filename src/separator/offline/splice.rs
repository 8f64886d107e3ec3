//! Cross-fades the separated pieces of a recording into one another.

use std::collections::BTreeMap;

use super::synthesis::Voices;

/// Holds how each talker's last piece went on.
#[derive(Default)]
pub struct Splicer(Option<BTreeMap<u32, Vec<f32>>>);

impl Splicer {
    /// Cuts `margin` frames off both ends, fading in from the last piece. Those who fade out are added at the end.
    pub fn splice(&mut self, mut voices: Voices, margin: usize) -> Voices {
        let (length, before) = (voices[0].1.len(), self.0.take());
        for &id in before.iter().flat_map(BTreeMap::keys) {
            if voices.iter().all(|(other, _)| *other != id) {
                voices.push((id, vec![0.0; length]));
            }
        }
        let (overhang, silence) = (self.0.insert(BTreeMap::new()), vec![0.0; margin]);
        for (id, voice) in &mut voices {
            let after = voice.split_off(length - margin);
            if after != silence {
                overhang.insert(*id, after);
            }
            voice.drain(..margin);
            if let Some(before) = &before {
                fade_in(voice, &before.get(id).unwrap_or(&silence)[..margin / 2]);
            }
        }
        voices
    }
}

/// Fades from `before` into the start of `track`.
pub fn fade_in(track: &mut [f32], before: &[f32]) {
    for (n, (sample, old)) in track.iter_mut().zip(before).enumerate() {
        *sample = old + (*sample - old) * n as f32 / before.len() as f32;
    }
}
