//! The fade between two outputs.

/// Moves a frame towards another along a smooth step, as `progress` goes from 0 to 1.
pub fn cross_fade(frame: &mut [f32], other: &[f32], progress: f32) {
    let share = progress * progress * (3.0 - 2.0 * progress);
    for (sample, other) in frame.iter_mut().zip(other) {
        *sample += share * (other - *sample);
    }
}
