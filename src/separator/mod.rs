//! Microphones in, one talker per channel out. No devices, threads, clocks or files.
//!
//! All buffers hold interleaved frames of `f32`.
#![allow(unused_variables, dead_code)]

mod report;
mod settings;

pub use report::{Mic, MicState, Report, Talker};
pub use settings::{Effort, Error, MAX_DELAY_SECONDS, MICS, RATES_HZ, Settings};

/// What the learner hands to the renderer. Dropping it frees memory: do that off the audio thread.
#[derive(Clone, Debug)]
pub struct Filters(Vec<f32>);

/// Applies filters. After `new` it never allocates, locks or waits.
pub struct Renderer(Settings);

impl Renderer {
    /// Until filters are installed, the first slot carries the first mic.
    pub fn new(settings: &Settings) -> Result<Self, Error> {
        settings.validate().map(|()| Self(settings.clone()))
    }
    /// Takes any number of frames and writes as many, `delay_frames` late. Output may pass full scale.
    pub fn process(&mut self, mics: &[f32], slots: &mut [f32]) -> Result<(), Error> {
        for (x, y) in mics
            .chunks(self.0.mics)
            .zip(slots.chunks_mut(self.0.slot_count()))
        {
            y.fill(0.0);
            y[0] = x[0];
        }
        Ok(())
    }
    /// Fades to new filters, and hands back a spent set, if there is one, to be freed elsewhere.
    pub fn install(&mut self, filters: Filters) -> Option<Filters> {
        Some(filters)
    }
    /// How late the output is: look-ahead, block, post-filter if on, and `delay_seconds`.
    pub fn delay_frames(&self) -> usize {
        0
    }
    /// The frames that are rendered at a time.
    pub fn block_frames(&self) -> usize {
        32
    }
    /// Fades the post-filter in or out, which changes `delay_frames`.
    pub fn set_suppress(&mut self, on: bool) {}
}

/// Learns filters from what it hears. It allocates and takes its time: keep it off the audio threads.
pub struct Learner(Settings, u64, u64);

impl Learner {
    /// A learner that knows nobody.
    pub fn new(settings: &Settings) -> Result<Self, Error> {
        settings.validate().map(|()| Self(settings.clone(), 0, 0))
    }
    /// Remembers any number of frames. Hand it all that has arrived before calling `learn`.
    pub fn hear(&mut self, mics: &[f32]) -> Result<(), Error> {
        self.1 += (mics.len() / self.0.mics) as u64;
        Ok(())
    }
    /// Frames to hear before `learn` has work to do: 0 when it has, several times a second.
    pub fn frames_until_due(&self) -> usize {
        (self.2 + u64::from(self.0.rate_hz) / 8).saturating_sub(self.1) as usize
    }
    /// One update, however late. It refreshes the report, and gives filters if they have changed.
    pub fn learn(&mut self) -> Option<Filters> {
        self.2 = self.1;
        Some(Filters(vec![0.0]))
    }
    /// The talkers and mics as of the last update.
    pub fn report(&self) -> Report {
        Report {
            frame: self.2,
            ..Report::default()
        }
    }
    /// Says that input was lost or the device reopened. What was learnt is checked against what comes next.
    pub fn interrupt(&mut self) {}
    /// Forgets every talker. Ids are not used again.
    pub fn forget(&mut self) {}
    /// Says that a talker is no person (a loudspeaker): it loses its slot and is kept out of the others.
    pub fn dismiss(&mut self, id: u32) {}
    /// Changes the effort from the next update on.
    pub fn set_effort(&mut self, effort: Effort) {}
}

/// A renderer and a learner on one thread, scheduled by audio time: repeatable, and what a live run would give.
pub struct Separator(Renderer, Learner);

impl Separator {
    /// A separator that knows nobody.
    pub fn new(settings: &Settings) -> Result<Self, Error> {
        Ok(Self(Renderer::new(settings)?, Learner::new(settings)?))
    }
    /// Takes any number of frames and writes as many, `delay_frames` late.
    pub fn process(&mut self, mics: &[f32], slots: &mut [f32]) -> Result<(), Error> {
        self.1.hear(mics)?;
        self.1.learn();
        self.0.process(mics, slots)
    }
    /// How late the output is.
    pub fn delay_frames(&self) -> usize {
        self.0.delay_frames()
    }
    /// The talkers and mics as of the last update.
    pub fn report(&self) -> Report {
        self.1.report()
    }
}

/// A stretch of a separated recording. Stretches follow one another without gaps, aligned with the input.
pub struct Stretch {
    /// Its length.
    pub frames: usize,
    /// Each talker's id and `frames` samples. A talker who is not listed is silent.
    pub talkers: Vec<(u32, Vec<f32>)>,
    /// The learner's reports over this stretch.
    pub reports: Vec<Report>,
}

/// Separates a recording as well as it can from the first sample, in bounded memory.
pub struct Offline(Settings);

impl Offline {
    /// A separator that knows nobody. `slots` and `delay_seconds` do not apply.
    pub fn new(settings: &Settings) -> Result<Self, Error> {
        settings.validate().map(|()| Self(settings.clone()))
    }
    /// Takes the next frames, and gives the stretches that are finished: most often none.
    pub fn push(&mut self, mics: &[f32]) -> Result<Vec<Stretch>, Error> {
        let first: Vec<f32> = mics.iter().step_by(self.0.mics).copied().collect();
        Ok(vec![Stretch {
            frames: first.len(),
            talkers: vec![(1, first)],
            reports: vec![],
        }])
    }
    /// Gives the rest.
    pub fn finish(self) -> Vec<Stretch> {
        Vec::new()
    }
}
