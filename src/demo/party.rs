//! The simulated talkers, the pipeline that hears them, and what comes out of it.

use crate::live::{Capture, Error, Handle, Options, Pace, Pipeline, Tap};
use crate::room::{Room, Scene, Score, Take, circle, voice};
use crate::separator::{Effort, Settings};

/// The rate of all its audio.
pub const RATE_HZ: u32 = 16_000;
/// Where each talker sits at first: degrees anticlockwise from the x axis, and metres from the array.
pub const SEATS: [(f32, f32); 3] = [(30.0, 1.1), (140.0, 1.2), (260.0, 1.0)];
/// The room's reverberation time.
pub const RT60_SECONDS: f32 = 0.3;
/// The microphones, which lie on a circle.
pub const MICS: usize = 4;
/// The radius of that circle, as on common USB arrays.
pub const RADIUS_M: f32 = 0.032;
/// Audio is fed and collected in steps no longer than this, so the tap never overflows.
const STEP_FRAMES: usize = RATE_HZ as usize / 10;
const TAP_SECONDS: f32 = 10.0;

/// Three talkers around an array, all speaking at once. The separator gets the microphones, and their
/// positions for the directions that it reports. It is not told how many people talk.
pub struct Party {
    pub(super) scene: Scene,
    pub(super) pipeline: Pipeline,
    pub(super) capture: Capture,
    pub(super) collector: Collector,
}

/// Pairs what comes out of the pipeline with what went in.
pub(super) struct Collector {
    tap: Tap,
    /// Fed, but not yet out.
    pub pending: Take,
}

/// What came out of the pipeline, aligned with what went in.
#[derive(Clone, Debug, PartialEq)]
pub struct Heard {
    /// What went in.
    pub take: Take,
    /// Channels in each frame of `output`.
    pub slots: usize,
    /// What came out, interleaved.
    pub output: Vec<f32>,
}

impl Party {
    /// Seats the talkers and starts a pipeline that `handle` shows and steers.
    pub fn start(handle: &Handle, suppress: bool, options: Options) -> Result<Self, Error> {
        Self::with_effort(Effort::default(), handle, suppress, options)
    }

    /// Like [`start`](Self::start), for a smaller or a larger machine.
    pub fn with_effort(
        effort: Effort,
        handle: &Handle,
        suppress: bool,
        options: Options,
    ) -> Result<Self, Error> {
        let room = Room::new(&circle(MICS, RADIUS_M), RT60_SECONDS, RATE_HZ);
        let mut scene = Scene::new(room.clone(), 0);
        for (talker, (azimuth_deg, distance_m)) in SEATS.into_iter().enumerate() {
            scene.add_talker(voice(talker, RATE_HZ), room.seat(azimuth_deg, distance_m));
        }
        let settings = Settings {
            positions_m: Some(room.mics_m),
            suppress,
            effort,
            ..Settings::new(MICS, RATE_HZ)
        };
        let pipeline = Pipeline::start(&settings, handle, options)?;
        let collector = Collector {
            tap: handle.tap(TAP_SECONDS)?,
            pending: Take::new(MICS),
        };
        Ok(Self {
            capture: pipeline.capture(MICS, &Vec::from_iter(0..MICS))?,
            scene,
            pipeline,
            collector,
        })
    }

    /// The room and the people in it, who can be moved or silenced between steps.
    pub fn scene(&mut self) -> &mut Scene {
        &mut self.scene
    }

    /// The pipeline, for attaching a playback device.
    pub fn pipeline(&self) -> &Pipeline {
        &self.pipeline
    }

    /// Lets `frames` frames be spoken, and gives what has come out since the last call.
    pub fn advance(&mut self, frames: usize, pace: Pace) -> Result<Heard, Error> {
        let mut heard = self.collector.collect()?;
        for start in (0..frames).step_by(STEP_FRAMES) {
            let take = self.scene.render(STEP_FRAMES.min(frames - start));
            self.collector.pending.append(&take);
            self.pipeline.check()?;
            if !self.capture.feed(&take.mix, pace) {
                return Err(Error::NotRunning);
            }
            heard.append(&self.collector.collect()?);
        }
        Ok(heard)
    }

    /// Stops the pipeline, and gives what was still in it.
    pub fn finish(mut self) -> Result<Heard, Error> {
        self.pipeline.finish()?;
        self.collector.collect()
    }
}

impl Collector {
    pub fn collect(&mut self) -> Result<Heard, Error> {
        let (mut mics, mut output) = (Vec::new(), Vec::new());
        let frames = self.tap.read(&mut mics, &mut output).unwrap_or(0);
        if self.tap.lost_frames() > 0 {
            return Err(Error::Refused(
                "the demo lost audio and cannot measure".into(),
            ));
        }
        Ok(Heard {
            take: self.pending.take_front(frames),
            slots: self.tap.settings().slot_count(),
            output,
        })
    }
}

impl Heard {
    /// Adds the stretch that follows.
    pub fn append(&mut self, next: &Self) {
        self.take.append(&next.take);
        self.output.extend(&next.output);
    }

    pub(super) fn keep_last(&mut self, frames: usize) {
        let excess = self.take.frames().saturating_sub(frames);
        self.take.take_front(excess);
        self.output.drain(..excess * self.slots);
    }

    /// Each talker's slot and gain over the last `frames` frames.
    pub fn score(&self, frames: usize) -> Vec<Score> {
        let end = self.take.frames();
        self.take
            .score(&self.output, self.slots, end.saturating_sub(frames)..end)
    }

    /// What the first microphone heard.
    pub fn mixture(&self) -> Vec<f32> {
        channel(&self.take.mix, 0, self.take.mics)
    }

    /// What one slot carried.
    pub fn slot(&self, slot: usize) -> Vec<f32> {
        channel(&self.output, slot, self.slots)
    }
}

fn channel(frames: &[f32], index: usize, channels: usize) -> Vec<f32> {
    Vec::from_iter(frames.iter().skip(index).step_by(channels).copied())
}
