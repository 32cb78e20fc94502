//! The option reference, made from the same definitions as `--help`.

use clap::{Arg, Command};

pub fn page(mut program: Command) -> String {
    program.build();
    let mut page =
        String::from("# Options\n\nMade by `isofront reference` from the same definitions as `--help`.\n");
    let mut described: Vec<(String, Vec<String>, String)> = Vec::new();
    for command in
        program.get_subcommands_mut().filter(|command| !command.is_hide_set() && command.get_name() != "help")
    {
        let (name, usage) = (command.get_name().to_owned(), command.render_usage().to_string());
        let about = command.get_about().unwrap_or_default();
        page += &format!("\n## {name}\n\n{about}.\n\n```\n{}\n```\n", usage.trim_start_matches("Usage: "));

        let mut arguments: Vec<_> = command.get_arguments().filter(|arg| arg.get_id() != "help").collect();
        arguments.sort_by_key(|arg| arg.get_help_heading().is_some());
        for group in arguments.chunk_by(|a, b| a.get_help_heading() == b.get_help_heading()) {
            let heading = group[0].get_help_heading().unwrap_or("Arguments").to_owned();
            let rows: Vec<_> = group.iter().map(|arg| row(arg)).collect();
            if let Some((_, _, owner)) = described.iter().find(|seen| seen.0 == heading && seen.1 == rows) {
                page += &format!("\n{heading}: as for [{owner}](#{owner}).\n");
            } else {
                page += &format!("\n| {heading} | |\n|---|---|\n{}", rows.concat());
                described.push((heading, rows, name.clone()));
            }
        }
    }
    page + &format!("\n{}\n", program.get_after_help().unwrap_or_default())
}

fn row(arg: &Arg) -> String {
    let mut meaning = arg.get_help().unwrap_or_default().to_string();
    if arg.get_action().takes_values() {
        let choices: Vec<_> =
            arg.get_possible_values().iter().map(|choice| format!("`{}`", choice.get_name())).collect();
        meaning.extend((!choices.is_empty()).then(|| format!(" [{}]", choices.join(", "))));
        meaning
            .extend(arg.get_default_values().iter().map(|value| format!(" [default: {}]", value.display())));
    }
    let short = arg.get_short().map(|letter| format!("-{letter}, ")).unwrap_or_default();
    format!("| `{short}{}` | {} |\n", arg.to_string().replace('|', "\\|"), meaning.trim().replace('|', "\\|"))
}
