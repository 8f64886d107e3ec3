//! How much each remembered block still says about the talkers as they are now.
//!
//! If its talkers have since moved `m` gates beyond the tracker's error, a block's weight at the frequency
//! `f` is `LEAST_WEIGHT + 1 / (1 + (m PHASE_PER_GATE (1 + f / DOUBLING_HZ))^2)`.

use super::buffer::{Block, History};
use crate::dsp::lanes::{Lanes, TINY};
use crate::dsp::quantile;
use crate::dsp::rate::Rate;
use crate::separator::input::mic_health::DETECTION_SECONDS;
use crate::separator::talkers::{Source, Tdoa};

/// A block with more than this times the power of loud speech (7.8 dB) is a bang, and soon counts for nothing.
const BANG_RATIO: f32 = 6.0;
/// A distance that the tracker's own error explains.
const UNMOVED_GATES: f32 = 0.25;
/// How much a move changes the room's response, and the frequency at which that has doubled.
const PHASE_PER_GATE: f32 = 3.0;
const DOUBLING_HZ: f32 = 1000.0;
/// What is left of a block's weight however far its talkers have moved: it still tells of the others.
const LEAST_WEIGHT: f32 = 0.02;
/// Speech is counted by its weight at this frequency, where voices are strong.
const COUNTED_HZ: f32 = 750.0;
/// A talker is new until this much of their speech counts, and unsettles the filters for this long after it.
const NEW_SECONDS: f32 = 6.0;
const UNSETTLED_SECONDS: f32 = 1.5;

#[derive(Clone)]
pub struct BlockWeights {
    pub sources: Vec<Source>,
    pub mics: Vec<usize>,
    /// The distance within which two TDOAs are one.
    pub gate: f32,
    /// Each block's weight in each lane's band, and the row of the new talker who alone speaks in it.
    ///
    /// Talkers who take turns look to the update rules like one talker, so such blocks are what first
    /// tells them apart.
    pub blocks: Vec<(Lanes, Option<usize>)>,
    /// The seconds of each source's sound that count, and of anyone's.
    pub evidence: Vec<f32>,
    pub speech: f32,
    /// Whether a new talker has just been speaking.
    pub is_unsettled: bool,
    /// For each block, the row of the one source that sounds in it.
    solos: Vec<Option<usize>>,
}

impl BlockWeights {
    /// What these mics remember of sources that are now at these places.
    pub fn new(history: &History, sources: &[Source], gate: f32, mics: &[usize]) -> Self {
        let (blocks, rate, length) = (history.blocks(), history.rate, history.length);
        let speech = blocks.iter().filter(|block| !block.heard.is_empty());
        let loud = BANG_RATIO * quantile(speech.map(|block| block.power).collect(), 0.7);
        let used: u16 = mics.iter().map(|mic| 1 << mic).sum();
        let weigh = |(n, block): (usize, &Block)| {
            // A block's spectra reach into the one before.
            let later = blocks[n.saturating_sub(1)..].iter();
            let mut near = later.take(2 + rate.hops(DETECTION_SECONDS, length));
            match near.any(|block| block.faults & used != 0) {
                true => Lanes::default(),
                false => weigh(block, loud, sources, gate, rate),
            }
        };
        let weights = Vec::from_iter(blocks.iter().enumerate().map(weigh));
        let lane = (COUNTED_HZ / rate.lane_hz()) as usize;
        let seconds = |counts: &dyn Fn(&[u32]) -> bool| {
            let each = blocks.iter().zip(&weights);
            let counted = each.filter(|(block, _)| counts(&block.heard));
            counted.map(|(_, weight)| weight[lane]).sum::<f32>() * length as f32 / rate.0
        };
        let own = |source: &Source| seconds(&|heard| heard.contains(&source.id));
        let evidence = Vec::from_iter(sources.iter().map(own));
        // Someone without a track makes no onsets, and may be speaking at any time.
        let are_located = sources.iter().all(|source| source.track.is_some());
        let solo = |b: &Block| (sources.iter()).position(|s| are_located && b.heard == [s.id]);
        // Before everyone was found, a block may hold someone who was not noted in it.
        let all_found = sources.iter().map(|source| source.since).max().unwrap_or(0);
        let is_new = |row: &usize| evidence[*row] < NEW_SECONDS;
        let owner = |block: &Block| solo(block).filter(|row| is_new(row) && block.end >= all_found);
        let latest = (blocks.iter().rev()).take(rate.hops(UNSETTLED_SECONDS, length));
        let has_spoken = |row: usize| latest.clone().any(|b| b.heard.contains(&sources[row].id));
        Self {
            sources: sources.to_vec(),
            mics: mics.to_vec(),
            gate,
            speech: seconds(&|heard| !heard.is_empty()),
            is_unsettled: (0..sources.len()).filter(is_new).any(has_spoken),
            solos: blocks.iter().map(solo).collect(),
            blocks: weights.into_iter().zip(blocks.iter().map(owner)).collect(),
            evidence,
        }
    }

    /// The same for a learner that starts from nothing, to which every talker is new.
    pub fn for_a_fresh_start(mut self) -> Self {
        for ((_, owner), solo) in self.blocks.iter_mut().zip(&self.solos) {
            *owner = *solo;
        }
        self.is_unsettled = true;
        self
    }
}

fn weigh(block: &Block, loud: f32, sources: &[Source], gate: f32, rate: Rate) -> Lanes {
    let moved = |(id, then): &(u32, Tdoa)| {
        let source = sources.iter().find(|source| source.id == *id)?;
        (block.heard.contains(id)).then(|| source.tdoa.distance(then) / gate - UNMOVED_GATES)
    };
    let moved = block.tdoas.iter().filter_map(moved).fold(0.0, f32::max);
    let level = (loud / (block.power + TINY)).min(1.0).powi(2);
    let level = if loud > 0.0 { level } else { 1.0 };
    std::array::from_fn(|lane| {
        let phase = moved * PHASE_PER_GATE * (1.0 + lane as f32 * rate.lane_hz() / DOUBLING_HZ);
        level * (LEAST_WEIGHT + 1.0 / (1.0 + phase * phase))
    })
}
