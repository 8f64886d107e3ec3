//! `unbabble latency`, with its simulated card and through a JACK server.

use serde_json::Value;

use crate::harness::Folder;

/// Blocks and a margin that a busy machine can keep to.
const RELAXED: &str = "--rate 16000 --channels 2 --margin-ms 200 --seconds 2 --json";

fn findings(folder: &Folder) -> Value {
    serde_json::from_str(&folder.text("out")).unwrap()
}

fn ms(run: &Value, path: &str) -> f64 {
    run.pointer(path).and_then(Value::as_f64).expect(path)
}

#[test]
fn the_measured_delay_is_two_blocks_the_margin_the_resampler_and_the_look_ahead() {
    let folder = Folder::new();
    let args = format!("latency {RELAXED} --buffer-ms 100,50 --delay 0.1 --chart a.svg >out");
    folder.run(&args, 0);
    let (findings, chart) = (findings(&folder), folder.text("a.svg"));
    for (run, block_ms) in [(&findings["runs"][0], 100.0), (&findings["runs"][1], 50.0)] {
        let measured_ms = ms(run, "/round_trip/median_ms");
        let expected_ms = 2.0 * block_ms + 200.0 + 1.0 + 104.0;
        // Playback starts by the clock, and a late callback shifts it.
        assert!((measured_ms - expected_ms).abs() < 20.0, "{run}");
        let parts = run["parts"].as_object().unwrap().values();
        let reported_ms: f64 = parts.map(|ms| ms.as_f64().unwrap()).sum();
        assert!((measured_ms - reported_ms).abs() < 5.0, "{run}");
        assert_eq!(ms(run, "/block_times/deadline_ms"), block_ms);
        assert!(chart.contains(&format!(">{measured_ms:.1} ms")), "{chart}");
    }
}

#[test]
fn a_stall_is_counted_and_not_recommended() {
    let folder = Folder::new();
    let mut stalled = folder.start("latency --rate 8000 --channels 2 --seconds 3 --json >out");
    while !stalled.has_ended() {
        stalled.signal(libc::SIGSTOP);
        crate::harness::sleep_s(0.2);
        stalled.signal(libc::SIGCONT);
        crate::harness::sleep_s(0.8);
    }
    stalled.ends_with(0);
    let findings = findings(&folder);
    assert!(ms(&findings, "/runs/0/dropouts/input") >= 2.0, "{findings}");
    assert_eq!(findings["recommended_buffer_ms"], Value::Null);
}

#[test]
fn what_cannot_work_is_refused_before_it_measures() {
    let folder = Folder::new();
    std::fs::write(folder.path("old.svg"), "old").unwrap();
    for (args, code, fix) in [
        ("--chart old.svg", 4, "--force"),
        ("--chart nowhere/new.svg", 4, "nowhere/new.svg"),
        ("--buffer-ms 5,0", 2, "0.5 to 200"),
        ("--seconds 1000", 2, "1 to 120 seconds"),
        ("--input jack:input", 2, "--output"),
        ("--input in.wav --output none", 2, "needs devices"),
        ("--input absent --output absent", 5, "cannot find a device"),
    ] {
        let log = folder.run(&format!("latency {args}"), code);
        assert!(log.contains(fix), "{args}: {log}");
    }
    assert_eq!(folder.text("old.svg"), "old");
}

#[cfg(feature = "jack")]
#[test]
fn a_loopback_through_jack_takes_one_cycle_and_a_missing_one_is_named() {
    let folder = Folder::new();
    let name = folder.jack_name();
    let line = format!("exec jackd -n {name} -r -S -d dummy -r 16000 -p 2048");
    let _server = folder.shell(&line, "jack.log");
    folder.shell("jack_wait -w", "wait.log").ends_with(0);
    let args =
        "latency --channels 2 --seconds 2 --json --input jack:input --output jack:output >out";
    let log = folder.run(args, 5);
    assert!(
        log.contains("did not come back on input channel 0"),
        "{log}"
    );

    let run = folder.start(args);
    let client = format!("cpal_client_{}", run.id());
    let line =
        format!("until jack_connect {client}_out:out_0 {client}_in:in_0; do sleep 0.1; done");
    folder.shell(&line, "connect.log").ends_with(0);
    run.ends_with(0);
    // The streams keep step, so the loop takes one cycle, the resampler and the look-ahead: no margin.
    let expected_ms = 128.0 + 1.0 + 4.0;
    let findings = findings(&folder);
    let measured_ms = ms(&findings, "/runs/0/round_trip/median_ms");
    assert!((measured_ms - expected_ms).abs() < 0.5, "{findings}");
}
