//! Parsers for the options' values.

use crate::volume::Region;

type Parsed<T> = Result<T, String>;

/// A seed as typed: a position, and perhaps a radius in the same units.
#[derive(Clone, Copy, Debug)]
pub struct Ball {
    pub centre: [f64; 3],
    pub radius: Option<f64>,
}

pub fn number(text: &str) -> Parsed<f64> {
    text.trim()
        .parse()
        .ok()
        .filter(|number: &f64| number.is_finite())
        .ok_or_else(|| format!("{text:?} is not a finite number"))
}

pub fn positive(text: &str) -> Parsed<f64> {
    Some(number(text)?).filter(|&number| number > 0.0).ok_or_else(|| format!("{text} must be above 0"))
}

pub fn share(text: &str) -> Parsed<f64> {
    Some(positive(text)?).filter(|&number| number <= 1.0).ok_or_else(|| format!("{text} must be at most 1"))
}

fn three<T>(text: &str, each: impl Fn(&str) -> Parsed<T>, example: &str) -> Parsed<[T; 3]> {
    let parts = text.split(',').map(each).collect::<Parsed<Vec<_>>>()?;
    parts.try_into().map_err(|_| format!("give three parts with commas between them, such as {example}"))
}

fn index(text: &str) -> Parsed<usize> {
    text.trim()
        .parse::<u32>()
        .map(|index| index as usize)
        .map_err(|_| format!("{text:?} is not a voxel index; they are whole numbers from 0"))
}

pub fn voxel(text: &str) -> Parsed<[usize; 3]> {
    three(text, index, "70,120,100")
}

pub fn spacing(text: &str) -> Parsed<[f64; 3]> {
    three(text, positive, "0.5,0.5,2")
}

pub fn ball(text: &str) -> Parsed<Ball> {
    let (centre, radius) = match text.rsplit_once(',') {
        Some((centre, radius)) if text.split(',').count() == 4 => (centre, Some(positive(radius)?)),
        _ => (text, None),
    };
    Ok(Ball { centre: three(centre, number, "70,120,100, and perhaps a radius as a fourth")?, radius })
}

pub fn region(text: &str) -> Parsed<Region> {
    let range = |part: &str| {
        let (first, last) =
            part.split_once(':').ok_or_else(|| format!("{part:?} is not a range such as 10:90"))?;
        let (first, last) = (index(first)?, index(last)?);
        if first <= last { Ok((first, last + 1)) } else { Err(format!("the range {part} runs backward")) }
    };
    let ranges = three(text, range, "10:90,0:127,5:40")?;
    Ok(Region { start: ranges.map(|range| range.0), end: ranges.map(|range| range.1) })
}
