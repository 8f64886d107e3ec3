//! What all commands share.

use crate::Folder;

#[test]
fn completions_and_manual_know_the_commands() {
    let folder = Folder::new();
    for shell in ["bash", "zsh", "fish", "powershell"] {
        let script = folder.succeeds(&format!("completions {shell}")).stdout;
        assert!(script.contains("separate") && script.contains("talkers"));
    }
    assert!(folder.succeeds("man").stdout.contains("Exit codes"));
    folder.succeeds("man --dir pages");
    let page = std::fs::read_to_string(folder.path("pages/unbabble-separate.1")).unwrap();
    assert!(page.contains("talkers"));
}

#[test]
fn a_closed_pipe_is_no_fault() {
    let folder = Folder::with_input(1);
    for args in [
        "--help",
        "man",
        "completions bash",
        "separate in.wav -o out.wav --report -",
    ] {
        let (_, closed) = std::io::pipe().unwrap();
        let mut command = folder.command(args);
        command.stdout(closed.try_clone().unwrap()).stderr(closed);
        assert!(command.status().unwrap().success(), "{args}");
    }
    assert_eq!(folder.list("."), ["in.wav", "out.wav"]);
}
