//! Writes WAV files of any length.

use std::fs::File;
use std::io::{self, BufWriter, ErrorKind, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use waveadapter::{FmtChunk, SampleFormat, WavSpec};

const SAMPLE_BYTES: u64 = 4;

/// A file that cannot be written.
#[derive(Debug, thiserror::Error)]
#[error("cannot write {}: {cause}", path.display())]
pub struct WriteError {
    /// The file.
    pub path: PathBuf,
    /// The system's reason: [`ErrorKind::AlreadyExists`] if the name is taken.
    pub cause: io::Error,
}

impl WriteError {
    /// For `map_err`: adds the path to the system's reason.
    pub(crate) fn at(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self {
            path: path.to_owned(),
            cause,
        }
    }
}

/// Writes 32-bit float WAV, so samples past full scale are kept and never wrap.
///
/// The file is plain RIFF until it passes 4 GiB, and RF64 from then on (EBU Tech 3306). After each
/// [`flush`](Self::flush) it is complete, even if the process is killed. Dropping flushes too, but hides errors.
pub struct Writer<W: Write + Seek = File> {
    path: PathBuf,
    file: BufWriter<W>,
    /// The body of the `fmt ` chunk.
    format: Vec<u8>,
    channels: usize,
    frames: u64,
}

impl Writer {
    /// Creates a file. It never replaces one: that is an error of kind [`ErrorKind::AlreadyExists`].
    pub fn create(
        path: impl AsRef<Path>,
        channels: usize,
        rate_hz: u32,
    ) -> Result<Self, WriteError> {
        let path = path.as_ref();
        let file = File::create_new(path).map_err(WriteError::at(path))?;
        Self::new(file, path, channels, rate_hz)
    }

    /// Flushes, and waits until the file is on the disk.
    pub fn finish(mut self) -> Result<(), WriteError> {
        self.flush()?;
        let synced = self.file.get_ref().sync_data();
        synced.map_err(WriteError::at(&self.path))
    }
}

impl<W: Write + Seek> Writer<W> {
    /// Writes into an empty file or buffer. Errors call it `path`.
    pub(crate) fn new(
        file: W,
        path: &Path,
        channels: usize,
        rate_hz: u32,
    ) -> Result<Self, WriteError> {
        let spec = WavSpec::new(channels, rate_hz as usize, SampleFormat::F32);
        let format = FmtChunk::for_spec(&spec)
            .and_then(|chunk| chunk.to_bytes())
            .map_err(|error| io::Error::new(ErrorKind::InvalidInput, error))
            .map_err(WriteError::at(path))?;
        let mut writer = Self {
            path: path.to_owned(),
            file: BufWriter::with_capacity(1 << 16, file),
            format,
            channels,
            frames: 0,
        };
        writer.flush().map(|()| writer)
    }

    /// Appends interleaved whole frames.
    pub fn write(&mut self, samples: &[f32]) -> Result<(), WriteError> {
        self.append(samples).map_err(WriteError::at(&self.path))
    }

    /// The frames written so far.
    pub fn frames(&self) -> u64 {
        self.frames
    }

    /// Hands all audio to the system and brings the header up to date. It does not wait for the disk.
    pub fn flush(&mut self) -> Result<(), WriteError> {
        self.rewrite_header().map_err(WriteError::at(&self.path))
    }

    fn append(&mut self, samples: &[f32]) -> io::Result<()> {
        if !samples.len().is_multiple_of(self.channels) {
            let what = format!(
                "{} samples are not whole frames of {}",
                samples.len(),
                self.channels
            );
            return Err(io::Error::new(ErrorKind::InvalidInput, what));
        }
        let bytes: Vec<[u8; 4]> = samples.iter().map(|sample| sample.to_le_bytes()).collect();
        self.file.write_all(bytes.as_flattened())?;
        self.frames += (samples.len() / self.channels) as u64;
        Ok(())
    }

    fn rewrite_header(&mut self) -> io::Result<()> {
        let header = self.header();
        // Seeking empties the buffer first, so the header never counts audio that is not there.
        self.file.rewind()?;
        self.file.write_all(&header)?;
        let end = header.len() as u64 + self.data_bytes();
        self.file.seek(SeekFrom::Start(end)).map(drop)
    }

    fn data_bytes(&self) -> u64 {
        self.frames * self.channels as u64 * SAMPLE_BYTES
    }

    /// Always of the same length: while the file is small, a `JUNK` chunk keeps the place of `ds64`.
    fn header(&self) -> Vec<u8> {
        const DS64_BYTES: u32 = 28;
        // "WAVE", four chunk headings, and the bodies of ds64, fmt, fact and data.
        let riff_bytes =
            4 + 4 * 8 + u64::from(DS64_BYTES) + self.format.len() as u64 + 4 + self.data_bytes();
        let large = riff_bytes >= u64::from(u32::MAX);
        let short = |size: u64| (if large { u32::MAX } else { size as u32 }).to_le_bytes();
        let long = |size: u64| (if large { size } else { 0 }).to_le_bytes();
        let fields: &[&[u8]] = &[
            if large { b"RF64" } else { b"RIFF" },
            &short(riff_bytes),
            b"WAVE",
            if large { b"ds64" } else { b"JUNK" },
            &DS64_BYTES.to_le_bytes(),
            &long(riff_bytes),
            &long(self.data_bytes()),
            &long(self.frames),
            &[0; 4],
            b"fmt ",
            &(self.format.len() as u32).to_le_bytes(),
            &self.format,
            b"fact",
            &4u32.to_le_bytes(),
            &short(self.frames),
            b"data",
            &short(self.data_bytes()),
        ];
        fields.concat()
    }
}

impl<W: Write + Seek> Drop for Writer<W> {
    fn drop(&mut self) {
        // Whoever cares about the error has called `flush` or `finish`.
        let _ = self.rewrite_header();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::files::Reader;

    #[test]
    fn a_file_past_4_gib_reads_back() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("long.wav");
        let mut writer = Writer::create(&path, 4, 48_000).unwrap();
        writer.write(&[0.1, 0.2, 0.3, 0.4]).unwrap();
        // Seeking over the middle leaves a hole, which reads as silence and takes no space.
        writer.frames = 1 << 28;
        writer.flush().unwrap();
        writer.write(&[0.5, 0.6, 0.7, 0.8]).unwrap();
        writer.finish().unwrap();

        let mut reader = Reader::open(&path).unwrap();
        assert_eq!(reader.frames(), Some((1 << 28) + 1));
        let mut first = [0.0; 4];
        reader.read(&mut first).unwrap();
        assert_eq!(first, [0.1, 0.2, 0.3, 0.4]);
        let mut wav = waveadapter::WavReader::new(File::open(&path).unwrap()).unwrap();
        wav.seek_to_frame(1 << 28).unwrap();
        assert_eq!(wav.read_raw_all().unwrap()[12..], 0.8f32.to_le_bytes());
    }

    #[test]
    fn a_flushed_file_is_complete_and_is_never_replaced() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("take.wav");
        let mut writer = Writer::create(&path, 2, 16_000).unwrap();
        writer.write(&[0.5, -3.0]).unwrap();
        writer.flush().unwrap();
        assert!(writer.write(&[0.25]).is_err());
        writer.write(&[0.25, 0.25]).unwrap();
        std::mem::forget(writer);

        let again = Writer::create(&path, 1, 8000).err().unwrap();
        assert_eq!(again.cause.kind(), ErrorKind::AlreadyExists);
        let samples = Reader::open(&path).unwrap().read_to_end().unwrap();
        assert_eq!(samples, [0.5, -3.0]);
    }
}
