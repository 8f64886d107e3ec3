//! The callbacks and the renderer's thread neither allocate nor free.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::hint::black_box;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread;

use unbabble::live::{Clip, Command, Handle, Options, Pipeline, PlaybackFormat};

use crate::harness::{eventually, sleep_s};
use crate::pipeline::RENDERERS;
use crate::{MICS, RATE, conversation, settings};

static ARMED: AtomicBool = AtomicBool::new(false);
static CALLS: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static IN_CALLBACK: Cell<bool> = const { Cell::new(false) };
}

struct Counting;

fn count() {
    if ARMED.load(SeqCst) {
        let mut name = [0u8; 16];
        // SAFETY: this call writes at most 16 bytes.
        unsafe { libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr()) };
        if IN_CALLBACK.get() || name.starts_with(b"renderer\0") {
            CALLS.fetch_add(1, SeqCst);
        }
    }
}

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count();
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        count();
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn callback(work: impl FnOnce()) {
    IN_CALLBACK.set(true);
    work();
    IN_CALLBACK.set(false);
}

#[test]
fn no_audio_thread_allocates_through_new_filters_commands_and_devices() {
    let _alone = RENDERERS.write();
    let (take, handle) = (conversation(6), Handle::default());
    let pipeline = Pipeline::start(&settings(), &handle, Options::default()).unwrap();
    let format = PlaybackFormat {
        channels: 2,
        rate_hz: 44_100,
        margin: None,
    };
    let open = || {
        (
            pipeline.capture(MICS, &[0, 1, 2, 3]).unwrap(),
            pipeline.playback(format, true).unwrap(),
        )
    };
    let (mut capture, mut playback) = open();
    // Starting a thread allocates, and it has started once it has rendered.
    capture.push(&[0.0; MICS], |sample| sample);
    assert!(eventually(|| handle.status().frame == 1));

    ARMED.store(true, SeqCst);
    let (mut filters, mut changes, mut tap, mut loudest) = (None, 0, None, 0);
    for (index, block) in take.mix.chunks(RATE / 100 * MICS).enumerate() {
        let mut played = [0i16; 441 * 2];
        callback(|| capture.push(block, |sample| sample));
        sleep_s(0.01);
        callback(|| playback.pull(&mut played, |sample| (sample * 32768.0) as i16));
        loudest = played.into_iter().fold(loudest, i16::max);
        let newest = handle.filters();
        changes +=
            usize::from(newest.as_ref().map(Arc::as_ptr) != filters.as_ref().map(Arc::as_ptr));
        filters = newest;
        match index {
            100 | 150 => tap = handle.tap(0.1).ok(),
            200 => (capture, playback) = open(),
            300 => handle.send(Command::Solo { slot: Some(0) }).unwrap(),
            320 => handle.send(Command::Mixture { on: true }).unwrap(),
            340 | 400 => handle.send(Command::Suppress { on: index == 340 }).unwrap(),
            360 => handle
                .send(Command::Gain {
                    slot: None,
                    db: 6.0,
                })
                .unwrap(),
            500 | 510 => handle
                .play(Clip {
                    mixture: vec![0.1; 4000],
                    slots: vec![0.1; 4000 * MICS],
                })
                .unwrap(),
            550 => handle.send(Command::Forget).unwrap(),
            _ => {}
        }
    }
    assert_eq!(CALLS.load(SeqCst), 0);
    assert!(
        changes >= 3 && loudest > 300 && tap.unwrap().lost_frames() > 0,
        "{changes} {loudest}"
    );

    // The count would have shown it.
    let allocate = || drop(black_box(vec![1]));
    callback(allocate);
    assert_eq!(CALLS.load(SeqCst), 2);
    thread::Builder::new()
        .name("renderer".into())
        .spawn(allocate)
        .unwrap()
        .join()
        .unwrap();
    ARMED.store(false, SeqCst);
    assert!(CALLS.load(SeqCst) >= 4);
}
