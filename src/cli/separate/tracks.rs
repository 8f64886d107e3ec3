//! Separated audio, parked on disk until it is known how many talkers there are.
//!
//! The files have no names, so they vanish however the process ends.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use bytemuck::{cast_slice, cast_slice_mut};

const SAMPLE_BYTES: usize = size_of::<f32>();

/// What the audio is filed under: its *key*.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// A talker's id, from 1.
    Talker,
    /// A slot, from 0.
    Slot,
}

/// One output channel. Where nothing was written it is silent.
#[derive(Default)]
pub struct Track {
    /// Whose audio it holds: nobody's if it only makes up the number asked for.
    pub keys: Vec<u32>,
    /// Absent as long as there has been only silence.
    file: Option<File>,
    /// The frame after the last sound.
    end: u64,
}

impl Track {
    pub fn is_silent(&self) -> bool {
        self.file.is_none()
    }

    /// The samples from frame `start` on.
    pub fn read(&self, start: u64, frames: usize) -> io::Result<Vec<f32>> {
        let mut samples = vec![0.0; frames];
        if let Some(mut file) = self.file.as_ref() {
            let written = self.end.saturating_sub(start).min(frames as u64) as usize;
            file.seek(SeekFrom::Start(start * SAMPLE_BYTES as u64))?;
            file.read_exact(cast_slice_mut(&mut samples[..written]))?;
        }
        Ok(samples)
    }

    fn write(&mut self, start: u64, samples: &[f32], scratch: &Path) -> io::Result<()> {
        if samples.iter().all(|&x| x == 0.0) {
            return Ok(());
        }
        let file = match &mut self.file {
            Some(file) => file,
            None => self.file.insert(tempfile::tempfile_in(scratch)?),
        };
        file.seek(SeekFrom::Start(start * SAMPLE_BYTES as u64))?;
        self.end = start + samples.len() as u64;
        file.write_all(cast_slice(samples))
    }
}

pub struct Tracks {
    pub kind: Kind,
    /// The length of every track.
    pub frames: u64,
    tracks: Vec<Track>,
    count: Option<usize>,
    scratch: PathBuf,
}

impl Tracks {
    /// With a `count`, there will be exactly that many tracks.
    pub fn new(kind: Kind, count: Option<usize>, scratch: &Path) -> Self {
        Self {
            kind,
            frames: 0,
            tracks: Vec::new(),
            count,
            scratch: scratch.to_owned(),
        }
    }

    /// Appends `frames` frames: samples for the keys that are listed, and silence for the others.
    pub fn add(&mut self, frames: usize, mut voices: Vec<(u32, Vec<f32>)>) -> io::Result<()> {
        // Those who have a track come first, so that a newcomer sees which tracks are free.
        voices.sort_by_key(|&(key, _)| (self.find(key).is_none(), key));
        let mut sums = BTreeMap::<usize, Vec<f32>>::new();
        for (key, samples) in voices {
            let index = self
                .find(key)
                .unwrap_or_else(|| self.admit(key, |index| sums.contains_key(&index)));
            match sums.get_mut(&index) {
                Some(sum) => sum.iter_mut().zip(samples).for_each(|(sum, x)| *sum += x),
                None => drop(sums.insert(index, samples)),
            }
        }
        for (index, samples) in sums {
            self.tracks[index].write(self.frames, &samples, &self.scratch)?;
        }
        self.frames += frames as u64;
        Ok(())
    }

    /// The tracks in the order of their keys: at least one.
    pub fn finish(mut self) -> Vec<Track> {
        self.tracks.sort_by_key(|track| track.keys[0]);
        let count = self.count.unwrap_or(self.tracks.len()).max(1);
        self.tracks.resize_with(count, Track::default);
        self.tracks
    }

    fn find(&self, key: u32) -> Option<usize> {
        self.tracks
            .iter()
            .position(|track| track.keys.contains(&key))
    }

    /// Gives a newcomer a new track or, once the count is reached, that of the longest silent.
    fn admit(&mut self, key: u32, is_busy: impl Fn(usize) -> bool) -> usize {
        let reused = (0..self.tracks.len())
            .min_by_key(|&index| (is_busy(index), self.tracks[index].end))
            .filter(|_| Some(self.tracks.len()) == self.count);
        let index = reused.unwrap_or_else(|| {
            self.tracks.push(Track::default());
            self.tracks.len() - 1
        });
        self.tracks[index].keys.push(key);
        index
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn three_talkers(count: Option<usize>) -> Vec<Vec<f32>> {
        let mut tracks = Tracks::new(Kind::Talker, count, &std::env::temp_dir());
        tracks.add(1, vec![(2, vec![2.0])]).unwrap();
        tracks.add(2, vec![(1, vec![1.0, 1.0])]).unwrap();
        tracks.add(1, vec![(3, vec![3.0]), (2, vec![2.0])]).unwrap();
        tracks
            .finish()
            .iter()
            .map(|track| track.read(0, 4).unwrap())
            .collect()
    }

    #[test]
    fn talkers_who_come_and_go_stay_aligned() {
        let expected = [
            [0.0, 1.0, 1.0, 0.0],
            [2.0, 0.0, 0.0, 2.0],
            [0.0, 0.0, 0.0, 3.0],
            [0.0; 4],
        ];
        assert_eq!(three_talkers(None), expected[..3]);
        assert_eq!(three_talkers(Some(4)), expected);
    }

    #[test]
    fn a_talker_too_many_gets_a_track_that_is_free() {
        assert_eq!(
            three_talkers(Some(2)),
            [[0.0, 1.0, 1.0, 3.0], [2.0, 0.0, 0.0, 2.0]]
        );
    }
}
