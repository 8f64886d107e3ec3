//! Tables of numbers in CSV, as spreadsheets and loggers save them: a column per channel.
//!
//! The first rows settle the layout: the separator, the decimal mark, where the data starts and
//! which columns hold it. After that every row must fit, so nothing is skipped unsaid.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use csv::{ByteRecord, ReaderBuilder};

/// The bytes and the rows that settle the layout.
const SAMPLE_BYTES: u64 = 1 << 20;
const SAMPLE_ROWS: usize = 1000;

/// The columns of a file that hold numbers.
#[derive(Clone, Debug, PartialEq)]
pub struct Table {
    /// The columns that were read.
    pub columns: Vec<Column>,
    /// Columns that were left out because they hold text, or nothing under their name.
    pub others: Vec<Column>,
    /// Row by row.
    pub values: Vec<f64>,
}

/// A column of the file.
#[derive(Clone, Debug, PartialEq)]
pub struct Column {
    /// Counted from 0.
    pub index: usize,
    /// From the header, or empty.
    pub name: String,
}

impl std::fmt::Display for Column {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self.name.as_str() {
            "" => write!(f, "column {}", self.index),
            name => write!(f, "column {} ({name:?})", self.index),
        }
    }
}

/// The decimal mark. The other mark may group thousands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Decimal {
    /// 1,234.5
    Point,
    /// 1.234,5
    Comma,
}

/// What to read.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    /// Columns counted from 0, or all that hold numbers.
    pub columns: Option<&'a [usize]>,
    /// The decimal mark, or the one that the numbers show.
    pub decimal: Option<Decimal>,
    /// A table with more numbers is refused.
    pub max_values: usize,
}

/// Why a table cannot be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TableError {
    /// The system's reason.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// A folder, pipe or device.
    #[error("it is a folder, pipe or device, and a file is needed")]
    NotAFile,
    /// UTF-16, or not text at all.
    #[error("it is not UTF-8 text: save it as \"CSV UTF-8\"")]
    NotText,
    /// Nothing but a header, if that.
    #[error("it has no rows of numbers")]
    NoNumbers,
    /// A column was asked for that is not there.
    #[error("it has no column {0}: they are counted from 0")]
    NoColumn(usize),
    /// Every number with a mark can be read in two ways.
    #[error("{0:?} may have a decimal mark or a thousands mark")]
    Ambiguous(String),
    /// Commas may separate the columns, or be decimal marks.
    #[error(
        "the rows have twice as many fields as the header, so their commas may be decimal marks"
    )]
    SplitNumbers,
    /// A cell that should be a number.
    #[error(
        "line {line}, {column}: {cell:?} is not a finite number: fix the cell, or remove its row"
    )]
    Cell {
        /// Counted from 1.
        line: usize,
        /// Where in the line.
        column: Column,
        /// Its start.
        cell: String,
    },
    /// A row that is longer than those at the start.
    #[error("line {0} has more fields than the rows before it: look for a stray separator")]
    LongRow(usize),
    /// See [`Request::max_values`].
    #[error("it holds more than {0} numbers: use a part of it")]
    TooLarge(usize),
}

/// Reads the numbers in a file.
pub fn read(path: &Path, request: Request) -> Result<Table, TableError> {
    if !path.metadata()?.is_file() {
        return Err(TableError::NotAFile);
    }
    let mut start = Vec::new();
    File::open(path)?
        .take(SAMPLE_BYTES)
        .read_to_end(&mut start)?;
    if start.contains(&0) {
        return Err(TableError::NotText);
    }
    let layout = Layout::new(&start, request)?;
    let mut values = Vec::new();
    for record in records(File::open(path)?, layout.separator).skip(layout.first_row) {
        let record = record?;
        if record
            .iter()
            .skip(layout.width)
            .any(|cell| !text(cell).is_empty())
        {
            return Err(TableError::LongRow(line(path, &record)?));
        }
        for column in &layout.columns {
            let cell = text(record.get(column.index).unwrap_or_default());
            let Some(value) = number(&cell, layout.decimal).filter(|value| value.is_finite())
            else {
                let (column, cell) = (column.clone(), cell.chars().take(40).collect());
                return Err(TableError::Cell {
                    line: line(path, &record)?,
                    column,
                    cell,
                });
            };
            values.push(value);
        }
        if values.len() > request.max_values {
            return Err(TableError::TooLarge(request.max_values));
        }
    }
    Ok(Table {
        columns: layout.columns,
        others: layout.others,
        values,
    })
}

/// Writes a header and rows of numbers, with commas and decimal points.
pub fn write(
    out: impl Write,
    header: &[String],
    rows: impl Iterator<Item = Vec<f32>>,
) -> io::Result<()> {
    let mut writer = csv::Writer::from_writer(out);
    writer.write_record(header)?;
    for row in rows {
        writer.serialize(row)?;
    }
    writer.flush()
}

/// The rows that are not empty.
fn records(input: impl Read, separator: u8) -> impl Iterator<Item = io::Result<ByteRecord>> {
    let reader = ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .from_reader(input);
    let tidy = move |record: csv::Result<ByteRecord>| {
        let record = record?;
        if separator != b' ' {
            return Ok(record);
        }
        // Columns that are lined up by spaces have several between them.
        let mut filled: ByteRecord = record.iter().filter(|cell| !cell.is_empty()).collect();
        filled.set_position(record.position().cloned());
        Ok(filled)
    };
    let is_empty = |record: &ByteRecord| record.as_slice().trim_ascii().is_empty();
    reader
        .into_byte_records()
        .map(tidy)
        .filter(move |record| !record.as_ref().is_ok_and(is_empty))
}

/// The line on which an editor shows a record. The CSV reader's own count misses some line ends.
fn line(path: &Path, record: &ByteRecord) -> io::Result<usize> {
    let start = record.position().map_or(0, |position| position.byte());
    let (mut line, mut before) = (1, 0);
    for (byte, at) in io::BufReader::new(File::open(path)?).bytes().zip(0..) {
        match byte? {
            b'\n' if before == b'\r' => before = b'\n',
            end @ (b'\r' | b'\n') => (line, before) = (line + 1, end),
            _ if at >= start => break,
            other => before = other,
        }
    }
    Ok(line)
}

fn text(cell: &[u8]) -> std::borrow::Cow<'_, str> {
    String::from_utf8_lossy(cell.trim_ascii())
}

/// A number in any spelling that has only one reading, given the decimal mark.
fn number(cell: &str, decimal: Decimal) -> Option<f64> {
    let (mark, group) = match decimal {
        Decimal::Point => ('.', ','),
        Decimal::Comma => (',', '.'),
    };
    if decimal == Decimal::Point
        && let Ok(value) = cell.parse()
    {
        return Some(value);
    }
    let cell = cell.replace('\u{2212}', "-");
    let (whole, fraction) = cell.split_once(mark).unwrap_or((&cell, ""));
    let groups: Vec<&str> = whole
        .split([group, ' ', '\u{a0}', '\u{202f}', '\''])
        .collect();
    let leading = groups[0].trim_start_matches(['-', '+']);
    let is_thousands =
        |group: &&str| group.len() == 3 && group.bytes().all(|byte| byte.is_ascii_digit());
    let grouped = (1..=3).contains(&leading.len())
        && !leading.starts_with('0')
        && groups[1..].iter().all(is_thousands);
    let point = if cell.contains(mark) { "." } else { "" };
    (groups.len() == 1 || grouped)
        .then(|| [&groups.concat(), point, fraction].concat().parse().ok())?
}

fn is_number(cell: &str) -> bool {
    number(cell, Decimal::Point)
        .or_else(|| number(cell, Decimal::Comma))
        .is_some()
}

type Rows = Vec<Vec<String>>;

struct Layout {
    separator: u8,
    decimal: Decimal,
    /// Titles and headers come before it.
    first_row: usize,
    /// The fields in a row.
    width: usize,
    columns: Vec<Column>,
    others: Vec<Column>,
}

impl Layout {
    fn new(start: &[u8], request: Request) -> Result<Self, TableError> {
        let (separator, rows) = split(start, request.decimal);
        let numeric =
            |row: &[String], index: usize| row.get(index).is_some_and(|cell| is_number(cell));
        let widest = rows.iter().map(Vec::len).max().unwrap_or(0);
        let holds_numbers =
            |&index: &usize| 4 * rows.iter().filter(|row| numeric(row, index)).count() > rows.len();
        let found: Vec<usize> = (0..widest).filter(holds_numbers).collect();
        let indices = request.columns.unwrap_or(&found);
        if found.is_empty() || indices.is_empty() {
            return Err(TableError::NoNumbers);
        } else if let Some(&index) = indices.iter().find(|&&index| index >= widest) {
            return Err(TableError::NoColumn(index));
        }

        let fills_all = |row: &&Vec<String>| {
            found
                .iter()
                .all(|&index| row.get(index).is_some_and(|cell| !cell.is_empty()))
        };
        let numbers = |row: &[String]| found.iter().filter(|&&index| numeric(row, index)).count();
        let full = rows
            .iter()
            .position(|row| numbers(row) == found.len())
            .unwrap_or(0);
        // Rows of data with bad cells must not pass for a header. Notes such as "Rate,100" may.
        let names = rows[..full]
            .iter()
            .rposition(|row| numbers(row) == 0 && fills_all(&row));
        let is_note = |row: &Vec<String>| {
            numbers(row) == 0 || 2 * numbers(row) < found.len() && !fills_all(&row)
        };
        let last_above = names.or_else(|| rows[..full].iter().rposition(is_note));
        let mut first_row = last_above.map_or(0, |row| row + 1);
        first_row += rows[first_row..]
            .iter()
            .take_while(|row| numbers(row) == 0)
            .count();
        first_row += usize::from(is_numbered(&rows[first_row..]));
        let (above, data) = rows.split_at(first_row);
        // The header is the first row to name every column: a title has gaps, and units come after.
        let header = above
            .iter()
            .rev()
            .take(2)
            .rev()
            .find(fills_all)
            .or(above.last())
            .map_or(&[][..], |row| row);

        let mut widths: Vec<usize> = data.iter().map(Vec::len).collect();
        widths.sort_unstable();
        let width = *widths.get(widths.len() / 2).ok_or(TableError::NoNumbers)?;
        let whole_numbers = data
            .iter()
            .flatten()
            .all(|cell| cell.parse::<i64>().is_ok());
        if separator == b','
            && whole_numbers
            && width == 2 * header.len()
            && request.decimal != Some(Decimal::Point)
        {
            return Err(TableError::SplitNumbers);
        }

        let column = |index: usize| Column {
            index,
            name: header.get(index).cloned().unwrap_or_default(),
        };
        let is_used = |&index: &usize| {
            rows.iter()
                .any(|row| row.get(index).is_some_and(|cell| !cell.is_empty()))
        };
        let others = (0..width)
            .filter(|index| request.columns.is_none() && !found.contains(index))
            .filter(is_used);
        let cells = data
            .iter()
            .flat_map(|row| indices.iter().filter_map(|&index| row.get(index)));
        Ok(Self {
            separator,
            decimal: request
                .decimal
                .map_or_else(|| decimal(cells, separator), Ok)?,
            first_row,
            width: width.max(header.len()),
            columns: indices.iter().copied().map(column).collect(),
            others: others.map(column).collect(),
        })
    }
}

/// The first separator that splits most rows into cells with a number among them, and those rows.
fn split(start: &[u8], decimal: Option<Decimal>) -> (u8, Rows) {
    let rows = |separator: u8| -> Rows {
        let records = records(start, separator)
            .map_while(Result::ok)
            .take(SAMPLE_ROWS);
        records
            .map(|record| record.iter().map(|cell| text(cell).into_owned()).collect())
            .collect()
    };
    let fits = |(separator, rows): &(u8, Rows)| {
        let is_number = |cell: &String| is_number(cell);
        // A comma with no quotes round it cannot be a separator as well as a decimal mark.
        let clash = |cell: &String| {
            *separator == b',' && decimal == Some(Decimal::Comma) && !cell.contains(',')
        };
        let is_split = |row: &&Vec<String>| {
            row.len() > 1 && row.iter().any(is_number) && !row.iter().all(clash)
        };
        2 * rows.iter().filter(is_split).count() > rows.len()
    };
    let mut candidates = [b'\t', b';', b',', b' ']
        .into_iter()
        .map(|separator| (separator, rows(separator)));
    // Otherwise there is one column, or too few numbers to tell.
    let last_resort = if decimal == Some(Decimal::Comma) {
        b';'
    } else {
        b','
    };
    candidates
        .find(fits)
        .unwrap_or_else(|| (last_resort, rows(last_resort)))
}

/// Whether the first row only counts the columns, as pandas heads them, above numbers with fractions.
fn is_numbered(rows: &[Vec<String>]) -> bool {
    let [first, second, ..] = rows else {
        return false;
    };
    let names = || first.iter().filter(|name| !name.is_empty());
    let counts_from = |start: usize| names().zip(start..).all(|(name, n)| *name == n.to_string());
    names().count() > 1
        && (counts_from(0) || counts_from(1))
        && second.iter().any(|cell| cell.contains(['.', ',']))
}

/// The mark under which more of the cells are numbers.
fn decimal<'a>(
    cells: impl Iterator<Item = &'a String>,
    separator: u8,
) -> Result<Decimal, TableError> {
    let (mut points, mut commas, mut either) = (0, 0, None);
    for cell in cells {
        match (number(cell, Decimal::Point), number(cell, Decimal::Comma)) {
            (Some(_), None) => points += 1,
            (None, Some(_)) => commas += 1,
            // Between commas, a point is a decimal point.
            (Some(a), Some(b)) if a != b && (separator != b',' || cell.contains(',')) => {
                either = either.or(Some(cell))
            }
            _ => {}
        }
    }
    match either {
        Some(cell) if points + commas == 0 => Err(TableError::Ambiguous(cell.clone())),
        _ if commas > points => Ok(Decimal::Comma),
        _ => Ok(Decimal::Point),
    }
}
