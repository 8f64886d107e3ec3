//! The separator's delay: `delay_seconds`, then the filters' look-ahead, then the post-filter while it runs.
//!
//! A listener needs a frame out for each frame in, so switching the post-filter slips their sound in time.
//! Everything else needs each input frame once and in order, whatever the delay is just then.

/// Holds samples back by a fixed number.
pub struct DelayLine {
    samples: Vec<f32>,
    oldest: usize,
}

impl DelayLine {
    pub fn new(samples: usize) -> Self {
        let (samples, oldest) = (vec![0.0; samples], 0);
        Self { samples, oldest }
    }

    pub fn process(&mut self, mut block: &mut [f32]) {
        while !block.is_empty() && !self.samples.is_empty() {
            let count = block.len().min(self.samples.len() - self.oldest);
            let piece;
            (piece, block) = block.split_at_mut(count);
            piece.swap_with_slice(&mut self.samples[self.oldest..][..count]);
            self.oldest = (self.oldest + count) % self.samples.len();
        }
    }
}

/// Gives out slots so that the n-th frame is made from the n-th frame of input. It counts in samples.
pub struct Aligner {
    /// From the post-filter's delay before the latest block to that block's end.
    slots: Vec<f32>,
    /// The post-filter's delay.
    lag: usize,
    /// The end of `slots` that the post-filter has yet to change.
    waiting: usize,
    /// What is inside the renderer, oldest first: silence to leave out, input to give out, more silence.
    lead_in: usize,
    owed: usize,
    lead_out: usize,
}

impl Aligner {
    pub fn new(lead_in: usize, lag: usize, longest_block: usize) -> Self {
        let mut slots = Vec::with_capacity(lag + longest_block);
        slots.resize(lag, 0.0);
        Self {
            slots,
            lag,
            waiting: 0,
            lead_in,
            owed: 0,
            lead_out: 0,
        }
    }

    /// What must yet go by until all input is out. After silence, no input may come until this is 0.
    pub fn pending(&self) -> usize {
        if self.owed > 0 {
            self.lead_in + self.owed
        } else {
            0
        }
    }

    /// Takes a block of the linear output, which input or silence has pushed out. It gives the linear
    /// output from the post-filter's delay earlier, for that to change.
    pub fn push(&mut self, block: &[f32], is_input: bool) -> &mut [f32] {
        match is_input {
            true => self.owed += block.len(),
            false => self.lead_out += block.len(),
        }
        self.slots.drain(..self.slots.len() - self.lag);
        self.slots.extend_from_slice(block);
        self.waiting += block.len();
        &mut self.slots[..block.len()]
    }

    /// What is finished.
    pub fn pop(&mut self, post_filter_runs: bool) -> &[f32] {
        let start = self.slots.len() - self.waiting;
        self.waiting = self.waiting.min(self.lag * usize::from(post_filter_runs));
        let finished = &self.slots[start..self.slots.len() - self.waiting];
        let early = self.lead_in.min(finished.len());
        let given = self.owed.min(finished.len() - early);
        self.lead_in -= early;
        self.owed -= given;
        self.lead_out -= finished.len() - early - given;
        if self.owed == 0 {
            self.lead_in += std::mem::take(&mut self.lead_out);
        }
        &finished[early..][..given]
    }
}
