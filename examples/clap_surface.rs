//! Prints the surface of a clap 4 program. Copy this file into your crate; it needs `serde_json`.

use std::any::TypeId;
use std::path::PathBuf;

use clap::{Arg, ArgAction, Command};
use serde_json::{json, Value};

const SAMPLING: [&str; 7] =
    ["seed", "temperature", "top_k", "top_p", "min_p", "repeat_penalty", "repeat_last_n"];

/// `roles` gives a role, or a kind of sampling such as `seed`, by argument id.
/// `generates` names the verbs that generate text though they have no `prompt` argument.
pub fn surface(program: Command, roles: &[(&str, &str)], generates: &[&str]) -> Value {
    let mut program = program.disable_help_subcommand(true);
    program.build(); // This numbers the positionals, and copies global arguments to each subcommand.
    let mut pending: Vec<_> = program.get_subcommands().map(|one| (vec![one.get_name()], one)).collect();
    let mut commands = Vec::new();
    while let Some((path, command)) = pending.pop() {
        let key = path.join(" ");
        let args: Vec<_> = command.get_arguments().filter_map(|arg| argument(command, arg, roles)).collect();
        let children: Vec<_> = command.get_subcommands().map(Command::get_name).collect();
        commands.push(json!({
            "path": path,
            "key": key,
            "aliases": command.get_all_aliases().collect::<Vec<_>>(),
            "hidden": command.is_hide_set(),
            "leaf": children.is_empty(),
            "generates": generates.contains(&key.as_str()) || args.iter().any(|arg| arg["role"] == "prompt"),
            "subcommands": children,
            "args": args,
        }));
        pending.extend(command.get_subcommands().map(|one| ([&path[..], &[one.get_name()]].concat(), one)));
    }
    commands.sort_by_key(|command| command["key"].to_string());
    json!({
        "schema": "apr-cli-surface/v1.1",
        "binary": {"name": program.get_name(), "version": program.get_version().unwrap_or_default()},
        "commands": commands,
    })
}

fn argument(command: &Command, arg: &Arg, roles: &[(&str, &str)]) -> Option<Value> {
    let values: Vec<_> = arg.get_possible_values().iter().map(|one| one.get_name().to_owned()).collect();
    let value_type = match arg.get_action() {
        ArgAction::Help | ArgAction::HelpShort | ArgAction::HelpLong | ArgAction::Version => return None,
        ArgAction::Count => "count",
        ArgAction::SetTrue | ArgAction::SetFalse => "flag",
        _ if !values.is_empty() => "enum",
        _ => value_type(arg),
    };
    let unmarked = match value_type {
        "count" | "flag" | "enum" => "mode",
        "int" | "float" => "other",
        _ => "unknown",
    };
    let role = roles.iter().find(|(id, _)| arg.get_id() == id).map_or(unmarked, |(_, role)| role);
    let kind = SAMPLING.contains(&role).then_some(role);
    let count = arg.get_num_args().unwrap_or_default();
    let rivals = command.get_arg_conflicts_with(arg);
    Some(json!({
        "id": arg.get_id().as_str(),
        "long": arg.get_long(),
        "short": arg.get_short(),
        "long_aliases": arg.get_all_aliases().unwrap_or_default(),
        "positional": arg.is_positional(),
        "index": arg.get_index(),
        "required": arg.is_required_set(),
        "takes_value": count.takes_values(),
        "num_args": {
            "min": count.min_values(),
            "max": (count.max_values() < usize::MAX).then_some(count.max_values()),
        },
        "hidden": arg.is_hide_set(),
        "value_type": value_type,
        "values": if value_type == "flag" { json!(["true", "false"]) } else { json!(values) },
        "default": arg.get_default_values().iter().map(|one| one.to_string_lossy()).collect::<Vec<_>>(),
        "role": if kind.is_some() { "sampling" } else { role },
        "sampling_kind": kind,
        "conflicts_with": rivals.iter().map(|one| one.get_id().as_str()).collect::<Vec<_>>(),
    }))
}

fn value_type(arg: &Arg) -> &'static str {
    macro_rules! parses {
        ($($kind:ty),+) => { $(arg.get_value_parser().type_id() == TypeId::of::<$kind>())||+ };
    }
    if parses!(u8, u16, u32, u64, usize, i8, i16, i32, i64, isize) {
        "int"
    } else if parses!(f32, f64) {
        "float"
    } else if parses!(PathBuf) {
        "path"
    } else {
        "text"
    }
}
