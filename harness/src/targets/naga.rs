//! naga: its SPIR-V front end and its validator, and then its back end for SPIR-V, WGSL or GLSL.

use std::error::Error;
use std::sync::Arc;

use naga::back::pipeline_constants::{self, PipelineConstantError};
use naga::back::{glsl, spv, wgsl};
use naga::valid::{
    Capabilities, EntryPointError, ExpressionError, FunctionError, ModuleInfo, ValidationError,
    ValidationFlags, Validator,
};
use rspirv::spirv::Op;
use spvtrip_dialect::binary::instructions;
use spvtrip_oracles::behaviour::Allowances;

use super::command::{self, Launcher, banner, find};
use super::library::{Library, parsing, reading};
use super::{Refusal, glslang};
use crate::base::process::Runner;
use crate::base::text::pattern;
use crate::model::{Conventions, Expectation, Identity, Module, Stage, bytes_of};
use crate::tool::{Build, Edge, Form, Tool, Wording};

pub(super) const NAME: &str = "naga";
pub(super) const WGSL: &str = "naga-wgsl";
pub(super) const GLSL: &str = "naga-glsl";
/// The version that the manifest pins.
const VERSION: &str = "31.0.1";
/// The library's role, which a user's own target called `naga` must not take.
pub(super) const LIBRARY: &str = "shipped naga";
/// WGSL says nothing of the version, and a storage buffer needs no extension from this one on.
const VERSION_FROM_WGSL: (u8, u8) = (1, 3);

pub(super) fn library() -> Arc<Library> {
    Arc::new(Library {
        name: LIBRARY.to_owned(),
        functions: vec![
            reading(to_spirv),
            reading(to_wgsl),
            parsing(from_wgsl),
            reading(to_glsl),
        ],
        wording: Some(Wording::naga()),
    })
}

fn cli_words(program: &str) -> Vec<String> {
    [program, "--keep-coordinate-space", "{in}", "{out}"]
        .map(str::to_owned)
        .to_vec()
}

/// naga gives overrides their defaults before it writes anything.
fn finished(tool: Tool, renames: bool) -> Tool {
    Tool {
        allowances: Allowances {
            freeze_spec_constants: true,
            rename_entry_points: renames,
            ..tool.allowances
        },
        inherits: Some(NAME),
        conventions: Conventions {
            title_prefix: "[naga] ".to_owned(),
            ..tool.conventions
        },
        ..tool
    }
}

fn linked(name: &str, edges: Vec<Edge>) -> Tool {
    Tool::new(Identity::new(name, VERSION), Expectation::Behaviour, edges)
}

pub(super) fn tool() -> Tool {
    let mut tool = linked(
        NAME,
        vec![Edge::new(Stage::Translate, Form::Binary, library().call(0))],
    );
    tool.conventions.stand_in = Some(cli_words(NAME));
    finished(tool, false)
}

pub(super) fn through_wgsl() -> Tool {
    let (library, wgsl) = (library(), Form::Source("wgsl".to_owned()));
    let edges = vec![
        Edge::new(Stage::Translate, wgsl, library.call(1)).named("spv-to-wgsl"),
        Edge::new(Stage::Translate, Form::Binary, library.call(2)).named("wgsl-to-spv"),
    ];
    finished(linked(WGSL, edges), true)
}

pub(super) fn through_glsl() -> crate::base::error::Result<Tool> {
    let to_glsl = Edge::new(Stage::Translate, glslang::glsl(), library().call(3)).named(NAME);
    let back = glslang::edge(&["-V"])?;
    let tool = Tool {
        build: Build::of(Build::files_of(back.command.as_deref().unwrap_or_default())),
        ..linked(GLSL, vec![to_glsl, back])
    };
    Ok(finished(tool, true))
}

/// `naga:PROGRAM`, a build of naga-cli.
pub(super) fn open(name: &str, program: &str, runner: &Runner) -> crate::base::error::Result<Tool> {
    let path = find(
        program,
        "`naga:` takes the name or the path of a build of naga-cli",
    )?;
    let banner = banner(&path, "--version", runner)?;
    let version = pattern!(r"\d+\.\d+\.\d+").find(&banner);
    let identity = Identity {
        name: name.to_owned(),
        ..Identity::new(NAME, version.map_or("", |it| it.as_str()))
    };
    let launcher = Launcher::new(
        cli_words(program),
        Form::Binary,
        Form::Binary,
        Wording::naga(),
    );
    let edges = vec![launcher.edge(Stage::Translate)];
    Ok(finished(
        command::tool(identity, Expectation::Behaviour, edges),
        false,
    ))
}

fn rejected(error: impl Error) -> Refusal {
    Refusal::Rejected(causes(&error))
}

/// Validates a module, and gives its overrides their defaults.
fn checked(module: &naga::Module, author: &str) -> Result<(naga::Module, ModuleInfo), Refusal> {
    let info = Validator::new(ValidationFlags::all(), Capabilities::all())
        .validate(module)
        .map_err(|error| invalid(error.as_inner(), author))?;
    match pipeline_constants::process_overrides(module, &info, None, &Default::default()) {
        Ok((module, info)) => Ok((module.into_owned(), info.into_owned())),
        Err(PipelineConstantError::ValidationError(error)) => {
            Err(invalid(error.as_inner(), "override pass"))
        }
        Err(error) => Err(rejected(error)),
    }
}

fn read(words: &[u32]) -> Result<(naga::Module, ModuleInfo), Refusal> {
    let options = naga::front::spv::Options {
        adjust_coordinate_space: false,
        // Otherwise naga goes on past a capability that it lacks, and fails in other words.
        strict_capabilities: true,
        ..Default::default()
    };
    let module = naga::front::spv::Frontend::new(words.iter().copied(), &options).parse();
    checked(&module.map_err(rejected)?, "front end")
}

fn write(
    (module, info): (naga::Module, ModuleInfo),
    lang_version: (u8, u8),
) -> Result<Module, Refusal> {
    let options = spv::Options {
        lang_version,
        flags: spv::WriterFlags::empty(),
        ..Default::default()
    };
    let words = spv::write_vec(&module, &info, &options, None);
    words.map(Module::Binary).map_err(rejected)
}

fn to_spirv(words: &[u32]) -> Result<Module, Refusal> {
    let [_, minor, major, _] = words.get(1).copied().unwrap_or_default().to_le_bytes();
    write(read(words)?, (major, minor))
}

fn to_wgsl(words: &[u32]) -> Result<Module, Refusal> {
    let (module, info) = read(words)?;
    let text = wgsl::write_string(&module, &info, wgsl::WriterFlags::empty());
    text.map(Module::Text).map_err(|error| match error {
        wgsl::Error::Unimplemented(what) => Refusal::Unsupported(format!("unimplemented: {what}")),
        error => rejected(error),
    })
}

fn from_wgsl(text: &str) -> Result<Module, Refusal> {
    let module = naga::front::wgsl::parse_str(text).map_err(|error| {
        // WGSL bounds how deeply types and expressions nest, and naga says so only in a note.
        match error.notes().find(|it| it.contains("recursion limit")) {
            Some(limit) => Refusal::Unsupported(limit.to_owned()),
            None => Refusal::Rejected(error.emit_to_string(text)),
        }
    })?;
    write(checked(&module, "WGSL front end")?, VERSION_FROM_WGSL)
}

/// naga writes OpenGL's GLSL, which has no descriptor sets. Each resource is numbered, and its set
/// and binding are then written in the place of its number.
fn to_glsl(words: &[u32]) -> Result<Module, Refusal> {
    let (module, info) = read(words)?;
    let unsupported = |what: &str| Refusal::Unsupported(format!("OpenGL's GLSL has no {what}"));
    // naga lists entry points in the order of their functions, and the way back expects the first declared.
    let first = instructions(words).find(|it| it.op() == Some(Op::EntryPoint));
    let name = bytes_of(
        first
            .ok_or_else(|| unsupported("libraries"))?
            .operands
            .get(2..)
            .unwrap_or_default(),
    );
    let name = name.split(|&byte| byte == 0).next().unwrap_or_default();
    let entry = (module.entry_points.iter())
        .find(|it| it.name.as_bytes() == name)
        .ok_or_else(|| Refusal::Rejected("the front end lost the first entry point".to_owned()))?;
    let variables = || module.global_variables.iter().map(|(_, variable)| variable);
    if variables().any(|it| it.space == naga::AddressSpace::Immediate) {
        return Err(unsupported("push constants"));
    }
    let is_half_of_a_sampler = |(_, ty): (_, &naga::Type)| match ty.inner {
        naga::TypeInner::Image { class, .. } => !matches!(class, naga::ImageClass::Storage { .. }),
        ref other => matches!(other, naga::TypeInner::Sampler { .. }),
    };
    if module.types.iter().any(is_half_of_a_sampler) {
        return Err(unsupported(
            "samplers apart from images, or images apart from samplers",
        ));
    }
    let bindings = Vec::from_iter(variables().filter_map(|variable| variable.binding));
    let options = glsl::Options {
        version: glsl::Version::Desktop(460),
        writer_flags: glsl::WriterFlags::empty(),
        binding_map: bindings.iter().copied().zip(0..=u8::MAX).collect(),
        zero_initialize_workgroup_memory: true,
    };
    let pipeline = glsl::PipelineOptions {
        shader_stage: entry.stage,
        entry_point: entry.name.clone(),
        multiview: None,
    };
    let mut text = String::new();
    glsl::Writer::new(
        &mut text,
        &module,
        &info,
        &options,
        &pipeline,
        Default::default(),
    )
    .and_then(|mut writer| writer.write())
    .map_err(rejected)?;
    if pattern!(r"\bgl_(Vertex|Instance)ID\b").is_match(&text) {
        return Err(unsupported(
            "vertex or instance index that Vulkan's has too",
        ));
    }
    let numbered = pattern!(r"(?m)^(layout\((?:\w+, )?)binding = (\d+)");
    let text = numbered.replace_all(&text, |found: &regex_lite::Captures| {
        match found[2]
            .parse()
            .ok()
            .and_then(|number: usize| bindings.get(number))
        {
            Some(place) => format!(
                "{}set = {}, binding = {}",
                &found[1], place.group, place.binding
            ),
            None => found[0].to_owned(),
        }
    });
    Ok(Module::Text(text.into_owned()))
}

/// naga's IR is narrower than SPIR-V by design, and its validator is where it says so. But code that
/// is ill-typed or ill-scoped was made so by `author`, since the input was valid.
fn invalid(error: &ValidationError, author: &str) -> Refusal {
    let is_ill_formed = match error {
        ValidationError::Function { source, .. }
        | ValidationError::EntryPoint {
            source: EntryPointError::Function(source),
            ..
        } => !states_a_limit(source),
        ValidationError::InvalidHandle(_) | ValidationError::Corrupted => true,
        _ => false,
    };
    let cause = root_cause(error);
    if is_ill_formed {
        Refusal::Rejected(format!("invalid IR from the {author}: {cause}"))
    } else {
        Refusal::Unsupported(format!("outside naga's IR: {cause}"))
    }
}

/// Whether the rule is one that WGSL has and SPIR-V does not.
fn states_a_limit(error: &FunctionError) -> bool {
    matches!(
        error,
        FunctionError::InvalidArgumentType { .. }
            | FunctionError::InvalidArgumentPointerSpace { .. }
            | FunctionError::NonConstructibleReturnType
            | FunctionError::MissingCapability(_)
            | FunctionError::NonUniformControlFlow(..)
            | FunctionError::Expression {
                source: ExpressionError::MissingCapabilities(_)
                    | ExpressionError::Literal(_)
                    | ExpressionError::UnsupportedWidth(..)
                    | ExpressionError::ShiftAmountTooLarge { .. }
                    | ExpressionError::DivideByZero,
                ..
            }
    )
}

fn chain<'a>(error: &'a dyn Error) -> impl Iterator<Item = String> + 'a {
    std::iter::successors(Some(error), |&error| error.source()).map(ToString::to_string)
}

fn causes(error: &dyn Error) -> String {
    chain(error).collect::<Vec<_>>().join(": ")
}

fn root_cause(error: &dyn Error) -> String {
    chain(error).last().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use spvtrip_oracles::assembly::assemble;

    use super::*;

    fn refusal_of(body: &str) -> Refusal {
        let text = format!(
            "; Version: 1.3
            OpCapability Shader
            OpMemoryModel Logical GLSL450
            OpEntryPoint GLCompute %main \"main\"
            OpExecutionMode %main LocalSize 1 1 1
            %void = OpTypeVoid
            %signature = OpTypeFunction %void
            %uint = OpTypeInt 32 0
            {body}
            OpReturn
            OpFunctionEnd"
        );
        to_spirv(&assemble(&text).unwrap()).unwrap_err()
    }

    #[test]
    fn glsl_is_of_the_entry_point_that_is_declared_first() {
        let function = |name| {
            format!(
                "%{name} = OpFunction %void None %signature\n%{name}_ = OpLabel\nOpReturn\nOpFunctionEnd"
            )
        };
        let text = format!(
            "; Version: 1.3
            OpCapability Shader
            OpMemoryModel Logical GLSL450
            OpEntryPoint GLCompute %a \"a\"
            OpEntryPoint GLCompute %b \"b\"
            OpExecutionMode %a LocalSize 3 1 1
            OpExecutionMode %b LocalSize 5 1 1
            %void = OpTypeVoid
            %signature = OpTypeFunction %void
            {}
            {}",
            function("b"),
            function("a")
        );
        let glsl = to_glsl(&assemble(&text).unwrap()).unwrap();
        assert!(matches!(glsl, Module::Text(text) if text.contains("local_size_x = 3")));
    }

    #[test]
    fn a_limit_of_the_ir_is_unsupported_and_ill_typed_ir_is_not() {
        let main = "%main = OpFunction %void None %signature\n%entry = OpLabel";
        let infinity = format!("%float = OpTypeFloat 32\n%x = OpConstant %float 0x1p+128\n{main}");
        assert!(matches!(refusal_of(&infinity), Refusal::Unsupported(_)));
        let negation = format!("%x = OpConstant %uint 1\n{main}\n%y = OpSNegate %uint %x");
        assert!(matches!(refusal_of(&negation), Refusal::Rejected(_)));
    }
}
