//! OME-TIFF: XML that gives the axes and the spacing, and says which page of which file is each plane.

use std::collections::btree_map::{BTreeMap, Entry};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use roxmltree::{Document, Node};

use super::file::TiffFile;
use super::hyperstack::Hyperstack;
use super::{Calibration, Stack, is_tiff};
use crate::formats::Selection;
use crate::formats::problem::{Parsed, Problem, refuse};
use crate::formats::selection::choose;
use crate::formats::stream::{Encoding, length_of};
use crate::formats::units::millimetres_in;

/// Planes that lie on consecutive pages of one file.
struct Run {
    path: PathBuf,
    first_page: usize,
    count: usize,
}

pub(super) fn is_ome(file: &TiffFile) -> bool {
    file.description.trim_start().starts_with('<')
        && file.description.contains("openmicroscopy.org/Schemas/OME")
}

/// Whether the XML speaks of other files than this one.
pub(super) fn spans_files(file: &TiffFile) -> bool {
    let is_elsewhere = |node: Node| node.has_tag_name("BinaryOnly") || other_file(node, &file.path).is_some();
    is_ome(file) && parse(&file.description).is_ok_and(|document| document.descendants().any(is_elsewhere))
}

pub(super) fn stack(file: TiffFile, selection: &Selection) -> Parsed<Stack> {
    let (xml_path, xml) = master_xml(&file)?;
    let document = parse(&xml)?;
    if document.descendants().any(|node| node.has_tag_name("ModuloAlongZ")) {
        refuse!("folds another axis into z (ModuloAlongZ); save the volume you want on its own");
    }
    let images: Vec<Node> = document.descendants().filter(|node| node.has_tag_name("Pixels")).collect();
    let pixels = images[choose_image(images.len(), selection)?];
    let first = file.page(0)?.kind;
    let channel = pixels.children().find(|node| node.has_tag_name("Channel"));
    let samples = channel.map(|node| attribute(node, "SamplesPerPixel")).transpose()?.flatten();
    let hyperstack = hyperstack(pixels, samples.unwrap_or(first.samples).max(1))?;
    let runs = runs(pixels, &hyperstack, &xml_path)?;

    let mut files = BTreeMap::from([(file.path.to_path_buf(), file)]);
    let mut page_of = |plane: usize| {
        let run = runs.range(..=plane).next_back().filter(|(start, run)| plane - **start < run.count);
        let (start, run) =
            run.ok_or_else(|| Problem::damaged(format_args!("its OME-XML has no plane {plane}")))?;
        let file = match files.entry(run.path.clone()) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                entry.insert(TiffFile::open(&run.path).map_err(|problem| problem.in_file(&run.path))?)
            }
        };
        file.page(run.first_page.saturating_add(plane - start))
    };
    let kind = page_of(runs.keys().next().copied().unwrap_or(0))?.kind;
    if [Some(kind.width), Some(kind.height)] != [attribute(pixels, "SizeX")?, attribute(pixels, "SizeY")?] {
        return Err(Problem::damaged("its OME-XML gives another size than its pages have"));
    }
    let (planes, samples) = hyperstack.choose(kind, selection)?;
    let pages = planes.map(page_of).collect::<Parsed<_>>()?;
    let steps = [step(pixels, 'X')?, step(pixels, 'Y')?, step(pixels, 'Z')?];
    let files = files.into_keys().chain([xml_path]).collect();
    let calibration = Calibration { steps, ..Calibration::default() };
    Ok(Stack { format_name: "OME-TIFF", pages, samples, calibration, files })
}

fn parse(xml: &str) -> Parsed<Document<'_>> {
    Document::parse(xml.trim()).map_err(|error| Problem::damaged(format_args!("in its OME-XML, {error}")))
}

/// The full XML and the file that holds it, which a file of a set may only point to.
fn master_xml(file: &TiffFile) -> Parsed<(PathBuf, String)> {
    let document = parse(&file.description)?;
    let pointer = document.descendants().find(|node| node.has_tag_name("BinaryOnly"));
    let Some(name) = pointer.and_then(|node| node.attribute("MetadataFile")) else {
        return Ok((file.path.to_path_buf(), file.description.clone()));
    };
    let path = file.path.with_file_name("").join(name);
    let read = || {
        length_of(&path)?;
        if is_tiff(&Encoding::Raw.first_bytes(&path, 4)?) {
            return Ok(TiffFile::open(&path)?.description);
        }
        Ok(std::fs::read_to_string(&path)?)
    };
    let xml = read().map_err(|problem: Problem| problem.in_file(&path))?;
    Ok((path, xml))
}

fn choose_image(count: usize, selection: &Selection) -> Parsed<usize> {
    match selection.series.as_deref().map(str::parse) {
        _ if count == 0 => Err(Problem::damaged("its OME-XML describes no image")),
        Some(Err(_)) => refuse!("its series are numbered; choose --series from 0 to {}", count - 1),
        choice => choose(["series", "series"], choice.and_then(Result::ok), count),
    }
}

fn attribute<T: FromStr>(node: Node, name: &str) -> Parsed<Option<T>> {
    let invalid = |text| Problem::damaged(format_args!("its OME-XML has {name}={text:?}"));
    node.attribute(name).map(|text| text.trim().parse().map_err(|_| invalid(text))).transpose()
}

fn hyperstack(pixels: Node, samples: usize) -> Parsed<Hyperstack> {
    let order = pixels.attribute("DimensionOrder").unwrap_or_default();
    let Some(names) = order
        .strip_prefix("XY")
        .filter(|names| names.len() == 3 && "ZCT".chars().all(|name| names.contains(name)))
    else {
        return Err(Problem::damaged(format_args!("its OME-XML has DimensionOrder={order:?}")));
    };
    let axis = |name| {
        let size: usize = attribute(pixels, &format!("Size{name}"))?.unwrap_or(1);
        // SizeC counts the samples of colour pixels too.
        Ok((name, if name == 'C' { size.div_ceil(samples) } else { size }))
    };
    Hyperstack::new(names.chars().map(axis).collect::<Parsed<_>>()?)
}

/// By their first plane.
fn runs(pixels: Node, hyperstack: &Hyperstack, xml_path: &Path) -> Parsed<BTreeMap<usize, Run>> {
    let mut runs = BTreeMap::new();
    for data in pixels.children().filter(|node| node.has_tag_name("TiffData")) {
        let first = |name: char| match attribute(data, &format!("First{name}"))?.unwrap_or(0) {
            index if index < hyperstack.size(name) => Ok(index),
            index => Err(Problem::damaged(format_args!("its OME-XML has First{name}={index}"))),
        };
        let page: Option<usize> = attribute(data, "IFD")?;
        // The schema's default is one plane where a page is named, and otherwise all pages.
        let count = attribute(data, "PlaneCount")?.or(attribute(data, "NumPlanes")?);
        let run = Run {
            path: data
                .children()
                .find_map(|node| other_file(node, xml_path))
                .unwrap_or_else(|| xml_path.into()),
            first_page: page.unwrap_or(0),
            count: count.unwrap_or(if page.is_some() { 1 } else { usize::MAX }),
        };
        runs.insert(hyperstack.plane_at(first('Z')?, first('C')?, first('T')?), run);
    }
    if runs.is_empty() {
        runs.insert(0, Run { path: xml_path.into(), first_page: 0, count: usize::MAX });
    }
    Ok(runs)
}

/// The file that a UUID element names, unless it is the XML's own, which may have been renamed since.
fn other_file(node: Node, xml_path: &Path) -> Option<PathBuf> {
    let own = node.document().root_element().attribute("UUID");
    let is_other = node.has_tag_name("UUID") && (own.is_none() || node.text().map(str::trim) != own);
    let path = xml_path.with_file_name("").join(node.attribute("FileName").filter(|_| is_other)?);
    (path != xml_path).then_some(path)
}

/// In millimetres. The schema's default unit is the micrometre.
fn step(pixels: Node, axis: char) -> Parsed<Option<f64>> {
    let unit = pixels.attribute(format!("PhysicalSize{axis}Unit").as_str()).unwrap_or("µm");
    let size: Option<f64> = attribute(pixels, &format!("PhysicalSize{axis}"))?;
    Ok(size.zip(millimetres_in(unit)).map(|(size, unit)| size * unit))
}
