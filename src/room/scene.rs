//! Talkers and noise in a room, as an endless stream that can be changed while it runs.

use fastrand::Rng;

use super::convolver::{BLOCK_FRAMES, Convolver};
use super::{Point, Room, Take};

/// Each talker's level at the first mic from their first seat, in dB relative to full scale.
pub const TALKER_LEVEL_DB: f32 = -30.0;
/// The mics' own hiss, against a talker.
const HISS_DB: f32 = -40.0;
/// Diffuse noise comes from this many places along the walls.
const DIFFUSE_SOURCES: usize = 12;
const NOISE_SECONDS: usize = 20;
/// Noise falls by 6 dB an octave above this.
const NOISE_CORNER_HZ: f32 = 400.0;

/// A sound that repeats for ever at one place.
struct Source {
    samples: Vec<f32>,
    cursor: usize,
    convolver: Convolver,
    gain: f32,
    /// What `gain` glides to during the next block.
    next_gain: f32,
}

impl Source {
    /// Scales the sound so that the first mic hears it at the level of a talker.
    fn new(mut samples: Vec<f32>, room: &Room, position: Point) -> Self {
        let responses = room.responses(position);
        samples.resize(samples.len().max(1), 0.0);
        let mut trial = Convolver::new(&responses[..responses.len().min(1)]);
        let (blocks, _) = samples.as_chunks();
        let heard = blocks
            .iter()
            .flat_map(|block| trial.process(block))
            .flatten();
        let energy: f64 = heard.map(|x| f64::from(x * x)).sum();
        if energy > 0.0 {
            let rms = (energy / (blocks.len() * BLOCK_FRAMES) as f64).sqrt() as f32;
            let scale = amplitude(TALKER_LEVEL_DB) / rms;
            samples.iter_mut().for_each(|x| *x *= scale);
        }
        Self {
            samples,
            cursor: 0,
            convolver: Convolver::new(&responses),
            gain: 1.0,
            next_gain: 1.0,
        }
    }

    /// Before the first block there is nothing to glide from.
    fn set_gain(&mut self, gain: f32) {
        self.next_gain = gain;
        if self.cursor == 0 {
            self.gain = gain;
        }
    }

    /// The next block at each mic.
    fn sound(&mut self) -> Vec<Vec<f32>> {
        let step = (self.next_gain - self.gain) / BLOCK_FRAMES as f32;
        let sample = |i| self.samples[(self.cursor + i) % self.samples.len()];
        let block = std::array::from_fn(|i| sample(i) * (self.gain + step * i as f32));
        self.cursor += BLOCK_FRAMES;
        self.gain = self.next_gain;
        self.convolver.process(&block)
    }
}

/// What an array hears in a room. The same seed and calls give the same audio.
///
/// A change fades in within 1024 frames of where rendering has got to. Levels are in dB against one
/// talker, and `f32::NEG_INFINITY` is silence. A call that names no existing talker does nothing.
pub struct Scene {
    room: Room,
    rng: Rng,
    talkers: Vec<Source>,
    fan: Option<Source>,
    diffuse: Vec<Source>,
    hiss: f32,
    /// Rendered, but not yet asked for.
    ahead: Take,
}

impl Scene {
    /// An empty room, in which there is only the mics' own hiss, 40 dB below a talker.
    pub fn new(room: Room, seed: u64) -> Self {
        Self {
            rng: Rng::with_seed(seed),
            talkers: Vec::new(),
            fan: None,
            diffuse: Vec::new(),
            hiss: amplitude(HISS_DB),
            ahead: Take::new(room.mics_m.len()),
            room,
        }
    }

    /// The room.
    pub fn room(&self) -> &Room {
        &self.room
    }

    /// Adds someone who says `speech`, at the room's rate, over and over. Returns their number, from 0.
    pub fn add_talker(&mut self, speech: Vec<f32>, position: Point) -> usize {
        self.talkers.push(Source::new(speech, &self.room, position));
        self.ahead.talkers.push(vec![0.0; self.ahead.frames()]);
        self.talkers.len() - 1
    }

    /// Moves a talker. Small steps make a walk.
    pub fn move_talker(&mut self, talker: usize, position: Point) {
        if let Some(source) = self.talkers.get_mut(talker) {
            source.convolver.fade_to(&self.room.responses(position));
        }
    }

    /// Makes a talker louder, quieter or silent. Their echoes die away as usual.
    pub fn set_talker_db(&mut self, talker: usize, level_db: f32) {
        if let Some(source) = self.talkers.get_mut(talker) {
            source.set_gain(amplitude(level_db));
        }
    }

    /// Sets a steady rumble from one place.
    pub fn set_fan(&mut self, position: Point, level_db: f32) {
        let fan = match &mut self.fan {
            Some(fan) => {
                fan.convolver.fade_to(&self.room.responses(position));
                fan
            }
            None => {
                let rumble = rumble(&mut self.rng, self.room.rate_hz);
                self.fan.insert(Source::new(rumble, &self.room, position))
            }
        };
        fan.set_gain(amplitude(level_db));
    }

    /// Sets a steady rumble from all around.
    pub fn set_diffuse_db(&mut self, level_db: f32) {
        let [width, depth, height] = self.room.size_m;
        let ring = super::circle(DIFFUSE_SOURCES, 0.45);
        for (i, [x, y]) in ring.into_iter().enumerate().skip(self.diffuse.len()) {
            let z = [0.25, 0.5, 0.8][i % 3];
            let position = [width * (0.5 + x), depth * (0.5 + y), height * z];
            let rumble = rumble(&mut self.rng, self.room.rate_hz);
            self.diffuse.push(Source::new(rumble, &self.room, position));
        }
        for source in &mut self.diffuse {
            source.set_gain(amplitude(level_db) / (DIFFUSE_SOURCES as f32).sqrt());
        }
    }

    /// Sets the white noise that each mic adds by itself.
    pub fn set_hiss_db(&mut self, level_db: f32) {
        self.hiss = amplitude(level_db);
    }

    /// The next frames. The audio does not depend on how it is cut into calls.
    pub fn render(&mut self, frames: usize) -> Take {
        while self.ahead.frames() < frames && self.ahead.mics > 0 {
            let block = self.block();
            self.ahead.append(&block);
        }
        self.ahead.take_front(frames)
    }

    fn block(&mut self) -> Take {
        let mut block = Take::new(self.ahead.mics);
        let hiss = self.hiss * amplitude(TALKER_LEVEL_DB);
        block
            .mix
            .resize_with(BLOCK_FRAMES * block.mics, || hiss * white(&mut self.rng));
        let talkers = self.talkers.len();
        let sources = self
            .talkers
            .iter_mut()
            .chain(&mut self.fan)
            .chain(&mut self.diffuse);
        for (index, source) in sources.enumerate() {
            let mut heard = source.sound();
            for (mic, samples) in heard.iter().enumerate() {
                let mixed = block.mix[mic..].iter_mut().step_by(block.mics);
                mixed.zip(samples).for_each(|(sum, x)| *sum += x);
            }
            if index < talkers {
                block.talkers.push(heard.swap_remove(0));
            }
        }
        block
    }
}

fn amplitude(db: f32) -> f32 {
    10f32.powf(db / 20.0)
}

/// Nearly Gaussian, of unit variance.
fn white(rng: &mut Rng) -> f32 {
    (0..4).map(|_| rng.f32() - 0.5).sum::<f32>() * 3f32.sqrt()
}

fn rumble(rng: &mut Rng, rate_hz: u32) -> Vec<f32> {
    let pole = (-std::f32::consts::TAU * NOISE_CORNER_HZ / rate_hz as f32).exp();
    let mut low = 0.0;
    let next = |_| {
        low = pole * low + white(rng);
        low
    };
    (0..NOISE_SECONDS * rate_hz as usize).map(next).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::room::{circle, voice};

    const RATE: usize = 8000;

    fn room() -> Room {
        Room::new(&circle(3, 0.04), 0.2, RATE as u32)
    }

    fn level_db(samples: &[f32]) -> f32 {
        10.0 * (samples.iter().map(|x| x * x).sum::<f32>() / samples.len() as f32).log10()
    }

    fn one_talker(speech: Vec<f32>) -> Scene {
        let mut scene = Scene::new(room(), 1);
        scene.add_talker(speech, room().seat(0.0, 1.0));
        scene
    }

    #[test]
    fn a_click_sounds_like_the_response_from_wherever_the_talker_is() {
        let mut click = vec![0.0; RATE];
        click[2000] = 1.0;
        let mut scene = one_talker(click);
        for azimuth in [0.0, 120.0] {
            let seat = room().seat(azimuth, 1.0);
            scene.move_talker(0, seat);
            let response = &room().responses(seat)[0];
            let heard = &scene.render(RATE).talkers[0][2000..][..response.len()];
            let scale = amplitude(level_db(heard) - level_db(response));
            let error: Vec<f32> = heard
                .iter()
                .zip(response)
                .map(|(x, h)| x - scale * h)
                .collect();
            assert!(level_db(&error) < level_db(heard) - 80.0);
        }
    }

    #[test]
    fn the_audio_does_not_depend_on_how_it_is_cut() {
        let speech = voice(1, RATE as u32);
        let whole = one_talker(speech.clone()).render(3000);
        let (mut scene, mut pieces) = (one_talker(speech), Take::new(3));
        for frames in [1, 0, 511, 1024, 1464] {
            pieces.append(&scene.render(frames));
        }
        assert_eq!(whole, pieces);
    }

    #[test]
    fn levels_are_as_asked() {
        let mut scene = one_talker(voice(0, RATE as u32));
        let expect = |scene: &mut Scene, db: f32| {
            scene.render(RATE);
            let heard: Vec<f32> = scene.render(15 * RATE).mix.into_iter().step_by(3).collect();
            let level = level_db(&heard) - TALKER_LEVEL_DB;
            assert!((level - db).abs() < 1.0, "{level} for {db}");
        };
        expect(&mut scene, 0.0);
        scene.set_talker_db(0, f32::NEG_INFINITY);
        expect(&mut scene, HISS_DB);
        scene.set_fan(room().seat(200.0, 1.5), -20.0);
        expect(&mut scene, -20.0);
        scene.set_diffuse_db(-5.0);
        expect(&mut scene, -5.0);
    }
}
