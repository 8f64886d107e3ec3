use super::chunk_buffer::ChunkBuffer;
use super::splice::Splicer;
use super::synthesis::synthesise;
use super::tracking::{ActiveSet, Chunk};
use crate::separator::history::History;
use crate::separator::plan::Plan;
use crate::separator::settings::Settings;
use crate::separator::testing::{RATE, noise, source};

#[test]
fn pieces_of_two_chunks_splice_into_the_mic_with_nothing_lost_or_late() {
    let (plan, mic) = (Plan::new(&Settings::new(2, 22_050)), noise(1, 9000));
    let mut buffer = ChunkBuffer::new(&plan, 100);
    buffer.low[1].extend(&mic);
    buffer.pad(9000);
    let (later, mut splicer, mut out) = (buffer.after(5000), Splicer::default(), Vec::new());
    for (buffer, frames) in [(&buffer, 0..2000), (&buffer, 2000..5000), (&later, 0..4000)] {
        let voices = synthesise(buffer, frames, None, &[], &[1]);
        out.append(&mut splicer.splice(voices, buffer.margin)[0].1);
    }
    assert_eq!(out, mic);
}

#[test]
fn a_talker_who_leaves_fades_out_as_the_next_fades_in() {
    let mut splicer = Splicer::default();
    splicer.splice(vec![(1, vec![1.0; 24])], 8);
    let voices = splicer.splice(vec![(2, vec![2.0; 22])], 8);
    assert_eq!(voices[0], (2, vec![0.0, 0.5, 1.0, 1.5, 2.0, 2.0]));
    assert_eq!(voices[1], (1, vec![1.0, 0.75, 0.5, 0.25, 0.0, 0.0]));
    assert_eq!(splicer.splice(vec![(2, vec![2.0; 22])], 8).len(), 1);
}

#[test]
fn hindsight_has_a_late_talker_from_the_start_and_drops_a_mic_a_second_before_its_fault() {
    let step = |n: usize| {
        let mut sources = vec![source(1, &[0.0; 3]), source(2, &[0.0, n as f32, 0.0])];
        sources.truncate(if n < 6 { 1 } else { 2 });
        let mics = if n < 10 { vec![0, 1, 2] } else { vec![0, 2] };
        (ActiveSet { sources, mics }, Vec::new())
    };
    let chunk = Chunk {
        steps: (0..12).map(step).collect(),
        history: History::new(3, 4096, RATE),
        gate: 0.3,
    };
    assert_eq!(chunk.active_at(0).sources[1].tdoa.0[1], 6.0);
    assert_eq!([5, 6].map(|step| chunk.active_at(step).mics.len()), [3, 2]);
}
