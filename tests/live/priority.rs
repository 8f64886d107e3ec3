//! A user who may not take real-time priority, with a stand-in for RTKit on a bus of the test's own.

use std::fs;
use std::time::Duration;

use dbus::arg::Variant;
use dbus::channel::Channel;

use crate::cards::with_cards;
use crate::harness::{Folder, Process, eventually};

const MOST_RTTIME_US: i64 = 200_000;

/// The bus, and a connection that owns RTKit's name.
fn bus(folder: &Folder) -> (Process, dbus::blocking::Connection) {
    let line = "exec dbus-daemon --session --address=unix:path=$PWD/bus --print-address=2";
    let daemon = folder.shell(line, "bus.log");
    daemon.says("\n", 1);
    let address = format!("unix:path={}", folder.path("bus").display());
    assert!(eventually(|| folder.path("bus").exists()));
    let mut channel = Channel::open_private(&address).unwrap();
    channel.register().unwrap();
    let rtkit = dbus::blocking::Connection::from(channel);
    let name = "org.freedesktop.RealtimeKit1";
    rtkit.request_name(name, false, false, true).unwrap();
    (daemon, rtkit)
}

fn run_unprivileged(folder: &Folder) -> Process {
    // SAFETY: it takes nothing and cannot fail.
    let is_root = unsafe { libc::geteuid() } == 0;
    let drop_root = "setpriv --bounding-set=-sys_nice --inh-caps=-sys_nice";
    let command = format!(
        "prlimit --rtprio=0 {} unbabble run --buffer-ms 64 --report reports",
        if is_root { drop_root } else { "" }
    );
    with_cards(folder, "xvf3800", &command, "log")
}

#[test]
fn rtkit_is_asked_for_the_audio_threads_with_all_the_time_that_it_allows() {
    let folder = Folder::new();
    let (_bus, rtkit) = bus(&folder);
    let run = run_unprivileged(&folder);
    let read = |file: &str| fs::read_to_string(format!("/proc/{}/{file}", run.id())).unwrap();
    let mut threads = Vec::new();
    let all_asked = eventually(|| {
        let next = rtkit
            .channel()
            .blocking_pop_message(Duration::from_millis(50));
        let Some(call) = next.unwrap() else {
            return false;
        };
        let reply = match (call.member().as_deref(), call.get2::<&str, &str>().1) {
            (Some("Get"), Some("RTTimeUSecMax")) => {
                call.method_return().append1(Variant(MOST_RTTIME_US))
            }
            (Some("Get"), _) => call.method_return().append1(Variant(20)),
            (Some("MakeThreadRealtime"), _) => {
                let id: u64 = call.read1().unwrap();
                threads.push(read(&format!("task/{id}/comm")).trim().to_owned());
                call.method_return()
            }
            _ => return false,
        };
        rtkit.channel().send(reply).unwrap();
        rtkit.channel().flush();
        threads.len() == 3
    });
    assert!(all_asked, "{threads:?}\n{}", run.log());
    threads.sort();
    assert_eq!(threads, ["cpal_alsa_in", "cpal_alsa_out", "renderer"]);
    // RTKit refuses a higher hard limit, and a lower soft one would end us with SIGXCPU.
    let limits = read("limits");
    let line = limits
        .lines()
        .find(|line| line.contains("realtime timeout"));
    let most = MOST_RTTIME_US.to_string();
    assert_eq!(line.unwrap().matches(&most).count(), 2, "{limits}");
}

#[test]
fn audio_flows_while_rtkit_does_not_answer() {
    let folder = Folder::new();
    let _bus = bus(&folder);
    let run = run_unprivileged(&folder);
    let mut threads = Vec::new();
    let rendered = eventually(|| {
        let tasks = fs::read_dir(format!("/proc/{}/task", run.id())).unwrap();
        let name = |task: fs::DirEntry| fs::read_to_string(task.path().join("comm")).ok();
        threads = tasks.flatten().filter_map(name).collect();
        !folder.json_lines("reports").is_empty()
    });
    assert!(
        rendered && threads.contains(&"rtkit\n".into()),
        "{threads:?}\n{}",
        run.log()
    );
    run.terminates_with(0);
}
