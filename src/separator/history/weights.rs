//! How much each remembered block still says about the talkers as they are now.

use crate::dsp::lanes::{Lanes, TINY};
use crate::dsp::quantile;
use crate::separator::talkers::tdoa::Tdoa;
use crate::separator::talkers::tracker::Source;

/// A block with more than this times the power of loud speech is a bang, and soon counts for nothing.
const BANG: f32 = 6.0;
/// A distance, in gates, that the tracker's own error explains.
const UNMOVED: f32 = 0.25;
/// What is left of a block's weight however far its talkers have moved: it still tells of the others.
const LEAST_WEIGHT: f32 = 0.02;
/// A talker is new until this many frames of their speech count: about six seconds.
const NEW_FRAMES: f32 = 96_000.0;
/// The window is the longest of which the speech that counts makes this many.
const WINDOWS: f32 = 12.0;
pub const SHORTEST_WINDOW: usize = 1024;

/// What is known of a block without its audio.
pub struct Summary<'a> {
    pub end: u64,
    pub power: f32,
    pub tdoas: &'a [(u32, Tdoa)],
    pub sounding: Vec<u32>,
    /// Whether a mic that is now in use was bad in it.
    pub is_spoilt: bool,
}

#[derive(Clone)]
pub struct BlockWeights {
    pub sources: Vec<Source>,
    /// The distance within which two places are one.
    pub gate: f32,
    /// Each block's weight in each lane's band, and the row of the new talker who alone speaks in it.
    ///
    /// Talkers who take turns look to the update rules like one talker, so such blocks are what first
    /// tells them apart.
    pub blocks: Vec<(Lanes, Option<usize>)>,
    /// The frames of each source's sound that count.
    pub evidence: Vec<f32>,
    /// The frames of anyone's sound that count.
    pub speech: f32,
    /// Whether a new talker has just been speaking.
    pub is_unsettled: bool,
    /// For each block, the row of the one source that sounds in it.
    solos: Vec<Option<usize>>,
}

impl BlockWeights {
    /// `blocks` of `length` frames are oldest first.
    pub fn new(blocks: &[Summary], length: usize, sources: &[Source], gate: f32) -> Self {
        let speech = blocks.iter().filter(|block| !block.sounding.is_empty());
        let loud = BANG * quantile(speech.map(|block| block.power).collect(), 0.7);
        let weights: Vec<Lanes> = blocks
            .iter()
            .map(|block| weigh(block, loud, sources, gate))
            .collect();
        let frames = |counts: &dyn Fn(&Summary) -> bool| {
            let counted = blocks
                .iter()
                .zip(&weights)
                .filter(|(block, _)| counts(block));
            counted.map(|(_, weight)| weight[1]).sum::<f32>() * length as f32
        };
        let evidence: Vec<f32> = sources
            .iter()
            .map(|source| frames(&|block| block.sounding.contains(&source.id)))
            .collect();
        // Someone without a place makes no onsets, and may be speaking at any time.
        let are_located = sources.iter().all(|source| source.is_located);
        let solo = |block: &Summary| {
            sources
                .iter()
                .position(|source| are_located && block.sounding == [source.id])
        };
        // Before everyone was found, a block may hold someone who was not noted in it.
        let all_found = sources.iter().map(|source| source.since).max().unwrap_or(0);
        let owner = |block: &Summary| {
            solo(block).filter(|&row| evidence[row] < NEW_FRAMES && block.end >= all_found)
        };
        let is_new_in = |block: &Summary| {
            sources
                .iter()
                .zip(&evidence)
                .any(|(source, &frames)| frames < NEW_FRAMES && block.sounding.contains(&source.id))
        };
        Self {
            sources: sources.to_vec(),
            gate,
            speech: frames(&|block| !block.sounding.is_empty()),
            is_unsettled: blocks.iter().rev().take(6).any(is_new_in),
            solos: blocks.iter().map(solo).collect(),
            blocks: weights
                .iter()
                .copied()
                .zip(blocks.iter().map(owner))
                .collect(),
            evidence,
        }
    }

    /// The same for a learner that starts from nothing, to which every talker is new.
    pub fn for_a_fresh_start(&self) -> Self {
        let blocks = self
            .blocks
            .iter()
            .zip(&self.solos)
            .map(|(&(weight, _), &solo)| (weight, solo))
            .collect();
        Self {
            blocks,
            is_unsettled: true,
            ..self.clone()
        }
    }

    /// Long windows cancel more of a room's echo, but need more speech.
    pub fn window(&self, longest: usize) -> usize {
        (1 << ((self.speech / WINDOWS) as usize)
            .max(SHORTEST_WINDOW)
            .ilog2())
        .min(longest)
    }
}

/// A block counts less the further its talkers have since moved, the more so at short wavelengths.
fn weigh(block: &Summary, loud: f32, sources: &[Source], gate: f32) -> Lanes {
    if block.is_spoilt {
        return Lanes::default();
    }
    let moved = |(id, then): &(u32, Tdoa)| {
        let source = sources
            .iter()
            .find(|source| source.id == *id && block.sounding.contains(id))?;
        Some(source.tdoa.distance(then) / gate - UNMOVED)
    };
    let moved = block.tdoas.iter().filter_map(moved).fold(0.0, f32::max);
    let level = if loud > 0.0 {
        (loud / (block.power + TINY)).min(1.0).powi(2)
    } else {
        1.0
    };
    std::array::from_fn(|lane| {
        let phase = moved * 3.0 * (1.0 + 0.5 * lane as f32);
        level * (LEAST_WEIGHT + 1.0 / (1.0 + phase * phase))
    })
}
