//! CSV as spreadsheets save it.

use unbabble::files::table::{self, Decimal, Request, Table, TableError};

const CLEAN: [f64; 6] = [1234.5, -0.25, 2.0, 0.125, -3.5, 40.0];

fn read_as(text: &str, decimal: Option<Decimal>) -> Result<Table, TableError> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    table::read(
        file.path(),
        Request {
            columns: None,
            decimal,
            max_values: 100,
        },
    )
}

#[test]
fn every_spelling_gives_the_same_numbers() {
    for text in [
        "1234.5,-0.25\n2,0.125\n-3.5,40",
        "\u{feff}1234.5,-0.25\r\n2,0.125\r\n-3.5,40\r\n",
        "a,b\r1234.5,-0.25\r2,0.125\r-3.5,40\r",
        "Run 7,\n,\na,b\nV,V\n1234.5,-0.25\n\n  \n2,0.125\n,\n-3.5,40\n,\n",
        "Rate,100\na,b\n1.2345E+03, \u{2212}0.25,\n2, 0.125,\n-3.5, 40,\n",
        "sep=;\na;b\n1234,5;-0,25\n2;0,125\n-3,5;40\n",
        "a;b\n1.234,5;-0,25\n2;0,125\n-3,5;40\n",
        "a\tb\n1\u{a0}234,5\t-0,25\n2\t0,125\n-3,5\t40\n",
        "a,b\n\"1,234.5\",\"-0.25\"\n2,0.125\n-3.5,40\n",
        "a,b\n\"1234,5\",\"-0,25\"\n2,\"0,125\"\n\"-3,5\",40\n",
        "0,1\n1234.5,-0.25\n2,0.125\n-3.5,40\n",
        "  1234.5  -0.25\n     2.0  0.125\n    -3.5     40\n",
        "when,a,b,remark\n9:00,1234.5,-0.25,ok; fine\n9:01,2,0.125,\n9:02,-3.5,40,ok\n",
    ] {
        let table = read_as(text, None).unwrap_or_else(|error| panic!("{text:?}: {error}"));
        assert_eq!(
            (table.columns.len(), &table.values[..]),
            (2, &CLEAN[..]),
            "{text:?}"
        );
    }
}

#[test]
fn what_cannot_be_read_is_named() {
    for (text, cause) in [
        ("", "no rows of numbers"),
        ("a,b\n", "no rows of numbers"),
        ("a\0,\0b\0", "UTF-8"),
        (
            "a,b\nn/a,1.5\n2,3\n4,5\n",
            "line 2, column 0 (\"a\"): \"n/a\"",
        ),
        ("#DIV/0!,1.5\n2,3\n4,5\n", "line 1, column 0: \"#DIV/0!\""),
        (
            "a,b\r\n1,2\r\n\r\n3,\r\n4,5\r\n",
            "line 4, column 1 (\"b\"): \"\"",
        ),
        ("a,b\r1,2\r3,NaN\r4,5\r", "line 3"),
        ("a,b,c\n1.5,,\n2,3,4\n4,5,6\n", "line 2, column 1"),
        ("7,(2),(3)\n2,3,4\n4,5,6\n", "line 1, column 1"),
        ("1,2\n3,4\n5,6,7\n8,9\n", "line 3 has more fields"),
        ("1,5;2,5\n3,5;4.5\n5,5;6,5\n", "line 2, column 1: \"4.5\""),
        ("1.234;5.678\n2.345;6.789\n", "or a thousands mark"),
        ("a,b\n1,5,2,25\n3,5,4,75\n", "commas may be decimal marks"),
        (&"7,3\n".repeat(51), "more than 100 numbers"),
    ] {
        let message = read_as(text, None).expect_err(text).to_string();
        assert!(message.contains(cause), "{text:?}: {message}");
    }
}

#[test]
fn a_stated_decimal_mark_settles_what_is_open() {
    let values = |text, decimal| read_as(text, Some(decimal)).unwrap().values;
    assert_eq!(values("1.234;5.678\n", Decimal::Point), [1.234, 5.678]);
    assert_eq!(values("1.234;5.678\n", Decimal::Comma), [1234.0, 5678.0]);
    assert_eq!(values("level\n1,5\n2,25\n", Decimal::Comma), [1.5, 2.25]);
}
