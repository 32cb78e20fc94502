//! Units of length, as file headers spell them.

/// How many millimetres one `unit` is.
pub(super) fn millimetres_in(unit: &str) -> Option<f64> {
    // ImageJ escapes the micro sign, or writes it in Latin-1, which reads as U+FFFD.
    let unit = unit.trim().to_lowercase().replace("\\u00b5", "u").replace(['µ', 'μ', '\u{fffd}'], "u");
    Some(match unit.replace("metre", "meter").trim_end_matches('s') {
        "pm" => 1e-9,
        "å" | "\\u00c5" | "angstrom" => 1e-7,
        "nm" | "nanometer" => 1e-6,
        "um" | "micron" | "micrometer" => 1e-3,
        "mm" | "millimeter" => 1.0,
        "cm" | "centimeter" => 10.0,
        "in" | "inch" | "inche" => 25.4,
        "m" | "meter" => 1e3,
        _ => return None,
    })
}
