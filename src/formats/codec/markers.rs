//! The marker segments that come before the coded samples in every kind of JPEG but JPEG 2000.

use std::io::BufRead;

use super::Extent;
use crate::formats::bytes::ByteOrder;
use crate::formats::problem::{Parsed, Problem};
use crate::formats::stream::read_bytes;

pub(super) const LOSSLESS_FRAME: u8 = 0xc3;
pub(super) const LS_FRAME: u8 = 0xf7;
const START_OF_SCAN: u8 = 0xda;
const RESTART_INTERVAL: u8 = 0xdd;

/// All segments up to and including the first scan's header.
pub(super) struct Headers {
    /// The frame's marker, which names the coding process.
    pub process: u8,
    pub bits: usize,
    pub extent: Extent,
    pub subsampled: bool,
    /// For each component of the scan, the byte that selects its tables.
    pub selectors: Vec<u8>,
    /// The scan header's last three bytes, whose meaning depends on the process.
    pub scan_parameters: [u8; 3],
    segments: Vec<(u8, Vec<u8>)>,
}

impl Headers {
    /// Leaves `stream` at the first coded byte.
    pub fn read(stream: &mut impl BufRead) -> Parsed<Self> {
        let mut segments = vec![read_segment(stream)?];
        while segments[segments.len() - 1].0 != START_OF_SCAN {
            segments.push(read_segment(stream)?);
        }
        let is_frame =
            |marker: u8| matches!(marker, 0xc0..=0xc3 | 0xc5..=0xc7 | 0xc9..=0xcb | 0xcd..=0xcf | LS_FRAME);
        let frame = segments
            .iter()
            .find(|segment| is_frame(segment.0))
            .map(|(marker, body)| (*marker, body.as_slice()));
        let scan = segments[segments.len() - 1].1.as_slice();
        let (
            Some((process, frame @ [bits @ 2..=16, _, _, _, _, samples @ 1..=4, components @ ..])),
            [_, pairs @ .., first, second, third],
        ) = (frame, scan)
        else {
            return Err(Problem::damaged("its JPEG headers are not valid"));
        };
        let size = |at: usize| usize::from(ByteOrder::Big.number::<u16>(&frame[at..]));
        Ok(Self {
            process,
            bits: usize::from(*bits),
            extent: Extent { width: size(3), height: size(1), samples: usize::from(*samples) },
            subsampled: *samples > 1 && components.chunks_exact(3).any(|component| component[1] != 0x11),
            selectors: pairs.chunks_exact(2).map(|pair| pair[1]).collect(),
            scan_parameters: [*first, *second, *third],
            segments,
        })
    }

    pub fn segments(&self, marker: u8) -> impl Iterator<Item = &[u8]> {
        self.segments.iter().filter(move |segment| segment.0 == marker).map(|segment| segment.1.as_slice())
    }

    /// The coding units between restart markers, or 0 if there are none.
    pub fn restart_interval(&self) -> usize {
        let body = self.segments(RESTART_INTERVAL).last().filter(|body| body.len() <= 4);
        body.map_or(0, |body| ByteOrder::Big.unsigned(body) as usize)
    }
}

fn read_segment(stream: &mut impl BufRead) -> Parsed<(u8, Vec<u8>)> {
    const START_OF_IMAGE: u8 = 0xd8;
    let mut marker = [0];
    while matches!(marker[0], 0 | START_OF_IMAGE | 0xff) {
        if marker[0] != 0xff {
            stream.skip_until(0xff)?;
        }
        stream.read_exact(&mut marker)?;
    }
    let mut length = [0; 2];
    stream.read_exact(&mut length)?;
    let mut body = Vec::new();
    read_bytes(stream, u16::from_be_bytes(length).saturating_sub(2).into(), &mut body)?;
    Ok((marker[0], body))
}
