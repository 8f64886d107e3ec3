//! `unbabble ica`, as users call it.

use std::fs;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;
use unbabble::files::{Reader, Writer};
use unbabble::ica::DMatrix;

use crate::trial::*;

struct Folder(TempDir);

impl Folder {
    fn with_audio(data: &DMatrix<f32>) -> Self {
        let folder = Self(TempDir::new().unwrap());
        let mut writer =
            Writer::create(folder.0.path().join("in.wav"), data.nrows(), 16_000).unwrap();
        writer.write(data.as_slice()).unwrap();
        folder
    }

    /// Standard output and standard error.
    #[track_caller]
    fn run(&self, args: &str, code: i32) -> (String, String) {
        let mut command = Command::new(env!("CARGO_BIN_EXE_unbabble"));
        let output = command
            .arg("ica")
            .args(args.split(' '))
            .current_dir(&self.0)
            .output()
            .unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(output.status.code(), Some(code), "{args}: {stderr}");
        (stdout, stderr)
    }

    fn audio(&self, name: &str) -> DMatrix<f32> {
        let mut reader = Reader::open(self.0.path().join(name)).unwrap();
        let samples = reader.read_to_end().unwrap();
        DMatrix::from_vec(
            reader.channels(),
            samples.len() / reader.channels(),
            samples,
        )
    }

    fn text(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }
}

fn studio_mix(sources: &Matrix) -> DMatrix<f32> {
    (Random::new(1).matrix(3, 3) * sources * 0.02).cast()
}

#[test]
fn every_separating_method_unmixes_a_studio_mix() {
    let sources = voices(3, 48_000);
    let folder = Folder::with_audio(&studio_mix(&sources));
    for method in [
        "fastica",
        "infomax",
        "amica",
        "predictive",
        "dss --variance-mask 400",
    ] {
        let (_, said) = folder.run(&format!("in.wav -o out.wav -f --method {method}"), 0);
        assert!(
            said.contains("3 sources") && !said.contains("warning"),
            "{said}"
        );
        let outputs = folder.audio("out.wav");
        assert!(outputs.amax() < 1.0);
        for source in 0..3 {
            let best = (0..3)
                .map(|n| likeness_db(&row(&outputs, n), &row(&sources, source)))
                .fold(0.0, f64::max);
            assert!(best > 20.0, "{method}: {best} dB");
        }
    }
}

#[test]
fn the_report_holds_the_matrices_behind_the_files() {
    let data = studio_mix(&voices(3, 16_000));
    let folder = Folder::with_audio(&data);
    let (report, _) = folder.run("in.wav -o parts --channels 2,0 --report -", 0);
    let report: Value = serde_json::from_str(&report).unwrap();
    let number = |value: &Value| value.as_f64().unwrap();
    let term = |(n, channel): (usize, usize)| {
        number(&report["unmixing"][1][n])
            * (f64::from(data[(channel, 9000)]) - number(&report["mean"][n]))
    };
    let expected = number(&report["gain"]) * [2, 0].into_iter().enumerate().map(term).sum::<f64>();
    assert!((f64::from(folder.audio("parts/source-1.wav")[9000]) - expected).abs() < 1e-5);
    assert_eq!(report["converged"], true);
}

#[test]
fn a_spreadsheet_gives_what_a_clean_table_gives() {
    let mut random = Random::new(2);
    let data = random.matrix(4, 4) * random.four_sources(500);
    let lines = |line: fn(usize, String) -> String| {
        let cells = |t: usize| {
            data.column(t)
                .iter()
                .map(|value| format!("{value:.5}"))
                .collect::<Vec<_>>()
                .join(",")
        };
        (0..500).map(|t| line(t, cells(t))).collect::<String>()
    };
    let folder = Folder(TempDir::new().unwrap());
    fs::write(
        folder.0.path().join("clean.csv"),
        lines(|_, cells| cells + "\n"),
    )
    .unwrap();
    let rows = lines(|t, cells| format!("{t};{}\r\n", cells.replace(',', ";").replace('.', ",")));
    fs::write(
        folder.0.path().join("saved.CSV"),
        format!("Run 3;;;;\r\n;;;;\r\nt;a;b;c;d\r\n{rows};;;;\r\n"),
    )
    .unwrap();

    folder.run("clean.csv -o out.csv", 0);
    let (_, said) = folder.run("saved.CSV -o results", 0);
    assert!(said.contains("column 0 (\"t\") is left out"), "{said}");
    assert_eq!(folder.text("out.csv"), folder.text("results/sources.csv"));
    assert_eq!(folder.text("out.csv").lines().count(), 501);
}

#[test]
fn a_room_recording_is_sent_to_separate() {
    let folder = Folder::with_audio(&room(4, 0.032, 2, 16_000));
    assert!(
        folder
            .run("in.wav -o out.wav", 3)
            .1
            .contains("unbabble separate")
    );
    assert_eq!(fs::read_dir(&folder.0).unwrap().count(), 1);
    assert!(
        folder
            .run("in.wav -o out.wav --anyway -q", 0)
            .1
            .contains("unbabble separate")
    );
}

#[test]
fn trouble_is_said_and_nothing_is_lost() {
    let data = studio_mix(&voices(3, 16_000)).select_rows(&[0, 1, 2, 1]);
    let folder = Folder::with_audio(&data);
    for (args, code, cause) in [
        (
            "-o out.wav -q --channels 1,2,3",
            0,
            "channel 3 is a copy of channel 1",
        ),
        ("-o out.wav", 4, "--force"),
        ("-o in.wav -f", 4, "is the input"),
        ("-o out.wav -fq --max-iterations 1", 0, "no convergence"),
        ("-o new.wav --sources 4", 3, "only 3 independent signals"),
        ("-o new.wav --sources 5", 2, "from 1 to 4 sources"),
        ("-o new.wav --channels 0,4", 2, "no channel 4"),
        ("-o new.wav --models 2", 2, "--method amica"),
        (
            "-o new.wav --method dss --band 100,9000",
            2,
            "half the rate",
        ),
    ] {
        let (_, said) = folder.run(&format!("in.wav {args}"), code);
        assert!(said.contains(cause), "{args}: {said}");
    }
    assert_eq!(folder.audio("in.wav"), data);
    assert_eq!(fs::read_dir(&folder.0).unwrap().count(), 2);
    fs::write(folder.0.path().join("in.csv"), "1.234;5.678\n2.345;6.789\n").unwrap();
    assert!(folder.run("in.csv -o out.csv", 3).1.contains("--decimal"));
}
