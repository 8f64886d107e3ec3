//! A simulated room with talkers and a microphone array, for the demo, tests and benchmarks.
//!
//! ```
//! use unbabble::room::{Room, Scene, circle, voice};
//!
//! let room = Room::new(&circle(4, 0.032), 0.3, 16_000);
//! let mut scene = Scene::new(room.clone(), 7);
//! scene.add_talker(voice(0, 16_000), room.seat(30.0, 1.2));
//! scene.add_talker(voice(1, 16_000), room.seat(150.0, 1.2));
//! let take = scene.render(16_000);
//!
//! // The microphones themselves separate nothing.
//! for score in take.score(&take.mix, take.mics, 0..16_000) {
//!     assert!(score.gain_db < 1.0);
//! }
//! ```

mod acoustics;
mod convolver;
mod scene;
mod take;
mod voices;

pub use acoustics::{Point, Room, circle};
pub use scene::{Scene, TALKER_LEVEL_DB};
pub use take::{Score, Take};
pub use voices::{VOICE_TOPICS, voice};
