//! Impulse responses of a box-shaped room, by the image-source method (Allen and Berkley 1979).

use std::f32::consts::{PI, TAU};

/// (x, y, z) in metres from a corner of the floor.
pub type Point = [f32; 3];

const SOUND_M_PER_S: f32 = 343.0;
const MOUTH_ABOVE_ARRAY_M: f32 = 0.35;
/// Sources stay this far from the walls, and count as no nearer to a mic.
const CLEARANCE_M: f32 = 0.1;
/// The cost grows with the cube of the reverberation time.
const MAX_RT60_SECONDS: f32 = 2.0;
/// The length of the filter that delays an echo by a fraction of a frame.
const TAPS: usize = 32;
/// The fractions of a frame that are told apart.
const PHASES: usize = 512;
/// Echoes are all positive, so they pile up an offset that a real room lacks. It is removed below this.
const HIGH_PASS_HZ: f32 = 60.0;

/// The (x, y) in metres of mics evenly spaced on a circle, anticlockwise from the x axis.
pub fn circle(mics: usize, radius_m: f32) -> Vec<[f32; 2]> {
    (0..mics)
        .map(|mic| (TAU * mic as f32 / mics as f32).sin_cos())
        .map(|(sin, cos)| [radius_m * cos, radius_m * sin])
        .collect()
}

/// A room with a flat microphone array in it.
#[derive(Clone, Debug, PartialEq)]
pub struct Room {
    /// Width, depth and height.
    pub size_m: Point,
    /// Where the array is.
    pub centre_m: Point,
    /// Each mic's (x, y) from the centre.
    pub mics_m: Vec<[f32; 2]>,
    /// The time in which reverberation dies by 60 dB: from 0, for no echo, to 2.
    pub rt60_seconds: f32,
    /// Frames per second.
    pub rate_hz: u32,
}

impl Room {
    /// A meeting room with the array on its table.
    pub fn new(mics_m: &[[f32; 2]], rt60_seconds: f32, rate_hz: u32) -> Self {
        Self {
            size_m: [5.8, 4.6, 2.7],
            centre_m: [2.7, 2.2, 0.85],
            mics_m: mics_m.to_vec(),
            rt60_seconds,
            rate_hz,
        }
    }

    /// The mouth of someone seated in a direction (anticlockwise from the x axis) from the array.
    pub fn seat(&self, azimuth_deg: f32, distance_m: f32) -> Point {
        let (sin, cos) = azimuth_deg.to_radians().sin_cos();
        let [x, y, z] = self.centre_m;
        [
            x + distance_m * cos,
            y + distance_m * sin,
            z + MOUTH_ABOVE_ARRAY_M,
        ]
    }

    /// The length of every impulse response.
    pub fn response_frames(&self) -> usize {
        let diagonal_m = self.size_m.iter().map(|x| x * x).sum::<f32>().sqrt();
        let seconds = self.rt60_seconds.clamp(0.0, MAX_RT60_SECONDS) + diagonal_m / SOUND_M_PER_S;
        (seconds * self.rate_hz as f32) as usize + TAPS
    }

    /// The impulse response from a point to each mic. A point outside the room is brought inside.
    pub fn responses(&self, source: Point) -> Vec<Vec<f32>> {
        let delays = fractional_delays();
        let [x, y, z] = self.centre_m;
        let response = |[dx, dy]: &[f32; 2]| self.response(source, [x + dx, y + dy, z], &delays);
        self.mics_m.iter().map(response).collect()
    }

    fn response(&self, source: Point, mic: Point, delays: &[[f32; TAPS]]) -> Vec<f32> {
        let mut response = vec![0.0; self.response_frames()];
        let frames_per_m = self.rate_hz as f32 / SOUND_M_PER_S;
        let reach_m = (response.len() - TAPS) as f32 / frames_per_m;
        let [xs, ys, zs] =
            [0, 1, 2].map(|axis| self.images(axis, source[axis], mic[axis], reach_m));
        for (x_squared, x_gain) in &xs {
            for (y_squared, y_gain) in &ys {
                for (z_squared, z_gain) in &zs {
                    let distance_m = (x_squared + y_squared + z_squared).sqrt().max(CLEARANCE_M);
                    let steps = (distance_m * frames_per_m * PHASES as f32) as usize;
                    let Some(taps) = response.get_mut(steps / PHASES..steps / PHASES + TAPS) else {
                        break;
                    };
                    let gain = x_gain * y_gain * z_gain / distance_m;
                    for (tap, delay) in taps.iter_mut().zip(&delays[steps % PHASES]) {
                        *tap += gain * delay;
                    }
                }
            }
        }
        high_pass(&mut response, TAU * HIGH_PASS_HZ / self.rate_hz as f32);
        response
    }

    /// Along one axis, nearest first: each mirror image's squared distance and what its walls leave of it.
    fn images(&self, axis: usize, source: f32, mic: f32, reach_m: f32) -> Vec<(f32, f32)> {
        let side = self.size_m[axis].max(2.0 * CLEARANCE_M);
        let source = source.max(CLEARANCE_M).min(side - CLEARANCE_M);
        let (rooms, reflection) = ((reach_m / side) as i32 + 1, self.reflection());
        let mut images: Vec<_> = (-rooms..=rooms)
            .map(|room| {
                let inside = if room % 2 == 0 { source } else { side - source };
                let offset = room as f32 * side + inside - mic;
                (offset * offset, reflection.powi(room.abs()))
            })
            // Fainter images are not heard, and their products would be slow subnormal numbers.
            .filter(|&(_, gain)| gain > 1e-6)
            .collect();
        images.sort_by(|a, b| a.0.total_cmp(&b.0));
        images
    }

    /// The share of the pressure that a wall reflects, by Sabine's formula.
    fn reflection(&self) -> f32 {
        let [x, y, z] = self.size_m;
        let rt60 = self.rt60_seconds.clamp(0.0, MAX_RT60_SECONDS);
        let absorption = 0.161 * x * y * z / (2.0 * (x * y + y * z + z * x) * rt60);
        (1.0 - absorption).max(0.0).sqrt()
    }
}

/// Hann-windowed sincs, one for each fraction of a frame.
fn fractional_delays() -> Vec<[f32; TAPS]> {
    let tap = |phase: usize, tap: usize| {
        let t = tap as f32 - (TAPS / 2 - 1) as f32 - (phase as f32 + 0.5) / PHASES as f32;
        (PI * t).sin() / (PI * t) * (PI * t / TAPS as f32).cos().powi(2)
    };
    (0..PHASES)
        .map(|phase| std::array::from_fn(|i| tap(phase, i)))
        .collect()
}

/// Two first-order sections.
fn high_pass(samples: &mut [f32], radians_per_frame: f32) {
    for _ in 0..2 {
        let mut low = 0.0;
        for sample in &mut *samples {
            low += radians_per_frame * (*sample - low);
            *sample -= low;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reverberation_dies_at_the_rate_asked_for() {
        for rt60 in [0.2, 0.35, 0.6] {
            let room = Room::new(&[[0.0, 0.0]], rt60, 16_000);
            let response = &room.responses(room.seat(40.0, 1.5))[0];
            let total: f32 = response.iter().map(|x| x * x).sum();
            let frames_to_fall = |db: f32| {
                let mut left = total;
                let fallen = |x: &f32| {
                    left -= x * x;
                    left < total * 10f32.powf(-db / 10.0)
                };
                response.iter().position(fallen).unwrap() as f32
            };
            let measured = 3.0 * (frames_to_fall(25.0) - frames_to_fall(5.0)) / 16_000.0;
            assert!((measured / rt60 - 1.0).abs() < 0.2, "{measured} for {rt60}");
        }
    }

    #[test]
    fn the_delay_between_mics_is_right_to_a_fraction_of_a_frame() {
        let room = Room::new(&[[0.016, 0.0], [-0.016, 0.0]], 0.0, 16_000);
        let [x, y, z] = room.centre_m;
        let responses = room.responses([x + 2.0, y, z]);
        let radians_per_frame = TAU / 16.0;
        let [near, far] = [0, 1].map(|mic| {
            let turn =
                |(i, &x)| num_complex::Complex32::from_polar(x, -radians_per_frame * i as f32);
            responses[mic]
                .iter()
                .enumerate()
                .map(turn)
                .sum::<num_complex::Complex32>()
        });
        let frames = (near / far).arg() / radians_per_frame;
        assert!((frames - 0.032 / 343.0 * 16_000.0).abs() < 0.01, "{frames}");
    }
}
