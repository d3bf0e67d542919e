//! The dialect's rules and wrappers, held against the interpreter.

use rand_xoshiro::SplitMix64;
use rand_xoshiro::rand_core::{RngCore, SeedableRng};
use spvtrip_dialect::builder::{BuildError, Builder};
use spvtrip_dialect::ir::{Attr, BlockId, Op, OpId, Type, TypeKind, Value};
use spvtrip_dialect::rewrite::{Example, Rule, RuleProblem, Rules, Wrapper, vary};
use spvtrip_dialect::{Module, OpKind, parse, serialize};
use spvtrip_generators::{Program, Start};
use spvtrip_oracles::execution::{Buffer, Inputs, Interpreter};
use spvtrip_oracles::validator::{environment_of, validate};

use crate::execution::run;
use crate::{config, seeds};

const WORDS: usize = 32;

fn random(seed: u64) -> impl FnMut() -> u64 {
    let mut rng = SplitMix64::seed_from_u64(seed);
    move || rng.next_u64()
}

/// Small numbers, which are equal or in bounds now and then, and the edges of each width.
fn edgy(random: &mut impl FnMut() -> u64) -> u64 {
    match random() % 8 {
        0..=3 => random() % 2,
        4 => random() % 16,
        5 => (random() % 4).wrapping_neg(),
        6 => 1 << [15, 31, 63][random() as usize % 3],
        _ => random(),
    }
}

/// Makes values from the words of a buffer, and writes others back.
struct Bench<'m> {
    builder: Builder<'m>,
    buffer: Value,
    next_word: u64,
}

impl Bench<'_> {
    fn word(&mut self) -> Result<Value, BuildError> {
        self.next_word += 1;
        let zero = self.builder.splat(Type::I32, 0)?;
        let index = self.builder.splat(Type::I32, self.next_word - 1)?;
        (self.builder).value(OpKind::AccessChain, [self.buffer, zero, index], [])
    }

    fn cast(&mut self, kind: OpKind, value: Value, ty: Type) -> Result<Value, BuildError> {
        self.builder.op(kind).operand(value).results([ty]).value()
    }

    fn make(&mut self, ty: Type) -> Result<Value, BuildError> {
        let types = self.builder.module().types.clone();
        if let Some(count) = types.element_count(ty) {
            let part = |index: u32| self.make(types.element(ty, Some(index.into())).unwrap());
            let parts = (0..count).map(part).collect::<Result<Vec<_>, _>>()?;
            let draft = self.builder.op(OpKind::CompositeConstruct);
            return draft.operands(parts).results([ty]).value();
        }
        if let Some((pointee, _)) = types.pointee(ty) {
            let variable = self.builder.op(OpKind::Variable).results([ty]).value()?;
            let value = self.make(pointee)?;
            self.builder.create(OpKind::Store, [variable, value], [])?;
            return Ok(variable);
        }
        let pointer = self.word()?;
        let word = self.builder.value(OpKind::Load, [pointer], [])?;
        match types[ty] {
            _ if ty == Type::I32 => Ok(word),
            TypeKind::Bool => {
                let zero = self.builder.splat(Type::I32, 0)?;
                self.builder.value(OpKind::INotEqual, [word, zero], [])
            }
            TypeKind::Float(_) => self.cast(OpKind::ConvertSToF, word, ty),
            TypeKind::Int { width: 32, .. } => self.cast(OpKind::Bitcast, word, ty),
            _ => self.cast(OpKind::SConvert, word, ty),
        }
    }

    fn observe(&mut self, value: Value) -> Result<(), BuildError> {
        let ty = self.builder.module().type_of(value);
        let types = self.builder.module().types.clone();
        if let Some(count) = types.element_count(ty) {
            return (0..count).try_for_each(|index| {
                let indices = [("indices", Attr::words([index]))];
                let part = self
                    .builder
                    .value(OpKind::CompositeExtract, [value], indices)?;
                self.observe(part)
            });
        }
        let simpler = match types[ty] {
            _ if ty == Type::I32 => {
                let pointer = self.word()?;
                return self
                    .builder
                    .create(OpKind::Store, [pointer, value], [])
                    .map(drop);
            }
            TypeKind::Pointer { .. } => self.builder.value(OpKind::Load, [value], [])?,
            TypeKind::Bool => {
                let [yes, no] = [1, 0].map(|bits| self.builder.splat(Type::I32, bits));
                self.builder.value(OpKind::Select, [value, yes?, no?], [])?
            }
            TypeKind::Int { width: 16, .. } => self.cast(OpKind::UConvert, value, Type::I32)?,
            TypeKind::Int { width: 64, .. } => {
                let halves = self.builder.module().types.vector(Type::I32, 2);
                self.cast(OpKind::Bitcast, value, halves)?
            }
            _ => self.cast(OpKind::Bitcast, value, Type::I32)?,
        };
        self.observe(simpler)
    }
}

/// Makes `block` a shader's entry point, with one buffer of words.
fn declare_shader(module: &mut Module, block: BlockId, buffer: Type) -> OpId {
    let frame =
        "spirv.module Logical GLSL450 requires #spirv.vce<v1.3, [Shader, Int16, Int64], []> {
        spirv.EntryPoint \"GLCompute\" @main
        spirv.ExecutionMode @main \"LocalSize\", 1, 1, 1
    }";
    let frame = parse(frame).unwrap().remove(0);
    module.vce.clone_from(&frame.vce);
    for &op in &frame.body {
        module.declare(frame[op].clone());
    }
    let variable = Op::new(OpKind::GlobalVariable)
        .with_attr("type", Attr::Type(buffer))
        .with_attr("sym_name", Attr::string("words"))
        .with_attr("descriptor_set", Attr::word(0))
        .with_attr("binding", Attr::word(0));
    module.declare(variable);
    let function = Op::new(OpKind::Func)
        .with_attr("sym_name", Attr::string("main"))
        .with_attr(
            "function_type",
            Attr::Type(module.types.function(&[], None)),
        );
    module.declare(function.with_region([block]))
}

/// A shader that reads the example's inputs from its buffer, and writes all that the example changes.
fn shader_of(example: Example) -> Result<Module, BuildError> {
    use spvtrip_dialect::ir::{Member, StorageClass};
    let Example {
        mut module,
        inputs,
        ops,
        ..
    } = example;
    let words = module.types.intern(TypeKind::RuntimeArray {
        element: Type::I32,
        stride: Some(4),
    });
    let contents = module.types.structure([Member::new(words, Some(0))]);
    let pointer = module.types.pointer(contents, StorageClass::STORAGE_BUFFER);
    let block = module.add_block(&[]);
    let mut observed = module[*ops.last().unwrap()].results.clone();
    let mut builder = Builder::at_end(&mut module, block);
    let address = builder
        .op(OpKind::AddressOf)
        .attr("variable", Attr::symbol("words"));
    let mut bench = Bench {
        buffer: address.results([pointer]).value()?,
        builder,
        next_word: 0,
    };
    let mut made = Vec::new();
    for input in inputs {
        let ty = bench.builder.module().type_of(input);
        made.push((input, bench.make(ty)?));
        observed.extend(bench.builder.module().types.pointee(ty).map(|_| input));
    }
    bench.builder.module()[block].ops.extend(ops);
    observed
        .into_iter()
        .try_for_each(|value| bench.observe(value))?;
    bench.builder.create(OpKind::Return, [], [])?;
    let function = declare_shader(&mut module, block, pointer);
    for (input, value) in made {
        module.replace_uses(function, input, value);
    }
    Ok(module)
}

/// How many defined runs agreed, or the first that did not.
fn try_rule(rule: &Rule, seed: u64) -> Result<usize, String> {
    let mut random = random(seed);
    let mut agreed = 0;
    for example in rule.examples(&mut || edgy(&mut random)) {
        let mut module = shader_of(example).unwrap();
        let before = serialize(&module).unwrap();
        // The dialect lets through a few types that SPIR-V does not, such as a signed UDiv.
        let Ok(environment) = environment_of(&before) else {
            continue;
        };
        assert!(rule.apply_once(&mut module) > 0, "{}", rule.name());
        let after = serialize(&module).map_err(|error| error.to_string())?;
        validate(&after, environment).map_err(|error| error.to_string())?;
        let [before, after] = [before, after].map(|words| Interpreter::new(&words).unwrap());
        for _ in 0..12 {
            let words = (0..WORDS).map(|_| edgy(&mut random) as u32).collect();
            let buffer = Buffer {
                set: 0,
                binding: 0,
                words,
            };
            let inputs = Inputs::new("main", vec![buffer]);
            let Some(expected) = before.run(&inputs).ok().filter(|run| run.is_defined()) else {
                continue;
            };
            let actual = after.run(&inputs).map_err(|stop| stop.to_string())?;
            if let Some(difference) = expected.first_difference(&actual) {
                return Err(difference.to_string());
            }
            agreed += 1;
        }
    }
    Ok(agreed)
}

#[test]
fn every_rule_keeps_results_at_every_type() {
    for rule in Rules::canonical().iter().chain(Rules::expansions().iter()) {
        let outcomes = seeds(2).map(|seed| try_rule(rule, seed));
        let agreed: Result<usize, String> = outcomes.sum();
        assert!(matches!(agreed, Ok(4..)), "{}: {agreed:?}", rule.name());
    }
}

#[test]
fn a_well_typed_but_wrong_rule_is_caught() {
    let wrong = "swap: ISub(a, b) => ISub(b, a)\n\
                 sign: SLessThan(a, b) => ULessThan(a, b)\n\
                 arms: $store_either[m](c, p, a, b) => Store[m](p, Select($spread(c, a), b, a))";
    for rule in Rules::parse(wrong).unwrap().iter() {
        assert!(try_rule(rule, 0).is_err(), "{}", rule.name());
    }
}

#[test]
fn ill_formed_and_ill_typed_rules_are_refused() {
    let problem = |text: &str| Rules::parse(&format!("r: {text}")).err().map(|e| e.problem);
    for text in [
        "IAdd(x, y) => z",
        "IAdd(x, y) => NoSuchOp(x)",
        "IAdd(x, y) if prime(x) => x",
        "IAdd(Load(p), y) => y",
        "AccessChain(p, is..., j) => p",
        "IAdd(x, y) => x y",
        &"Not(".repeat(10_000),
    ] {
        assert!(
            matches!(problem(text), Some(RuleProblem::Malformed(_))),
            "{text}"
        );
    }
    // The last is right for scalars, and for shifts by the same type, and wrong for the rest.
    for text in [
        "IAdd(x, y) => FAdd(x, y)",
        "IAdd(x, y) => Not(Bitcast(x))",
        "ShiftLeftLogical(x, y) => IMul(x, y)",
    ] {
        assert!(
            matches!(problem(text), Some(RuleProblem::IllTyped(_))),
            "{text}"
        );
    }
    assert_eq!(problem("IEqual(x, y) => x"), Some(RuleProblem::ChangesType));
    assert_eq!(
        problem("IAdd(FNegate(x), y) => y"),
        Some(RuleProblem::NeverApplies)
    );
}

fn generated(seed: u64) -> Module {
    if seed.is_multiple_of(2) {
        return Program::from_seed(seed, &config(Start::Dialect, 200))
            .to_dialect()
            .unwrap();
    }
    let words = Program::from_seed(seed, &config(Start::Binary, 200)).to_binary();
    spvtrip_dialect::deserialize(&words).unwrap()
}

#[test]
fn rules_that_never_settle_are_stopped() {
    for text in [
        "r: IAdd(a, b) => IAdd(b, a)",
        "r: x if integer(x) => Not(Not(x))",
    ] {
        let mut module = generated(0);
        let size = module.walk(&module.body).len();
        let outcome = Rules::parse(text).unwrap().apply(&mut module);
        assert!(!outcome.converged && outcome.rewrites > 0, "{text}");
        assert!(module.walk(&module.body).len() < 100 * size);
        serialize(&module).unwrap();
    }
}

/// Runs `change` on generated programs, and returns the sum of what it returns.
fn changes_that_keep_results(count: u64, change: impl Fn(&mut Module, u64) -> usize) -> usize {
    let check = |seed| {
        let mut module = generated(seed);
        let before = serialize(&module).unwrap();
        let changes = change(&mut module, seed);
        let after = serialize(&module).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        let verdict = validate(&after, environment_of(&before).unwrap());
        assert_eq!(verdict, Ok(()), "seed {seed}");
        for (expected, actual) in run(&before, &before, seed)
            .iter()
            .zip(run(&after, &before, seed))
        {
            assert_eq!(expected.first_difference(&actual), None, "seed {seed}");
        }
        changes
    };
    seeds(count).map(check).sum()
}

#[test]
fn every_wrapper_keeps_results() {
    for wrapper in Wrapper::ALL {
        let wrapped = changes_that_keep_results(12, |module, seed| {
            let mut random = random(seed);
            (0..6)
                .filter(|_| wrapper.apply(module, &mut random))
                .count()
        });
        assert!(wrapped > 36, "{wrapper:?} wrapped {wrapped} runs");
    }
}

#[test]
fn variants_and_their_canonical_forms_keep_results() {
    assert!(changes_that_keep_results(40, |module, seed| vary(module, &mut random(seed))) > 400);
    let rewrites = changes_that_keep_results(40, |module, seed| {
        vary(module, &mut random(seed));
        let outcome = Rules::canonical().apply(module);
        assert!(outcome.converged, "seed {seed}");
        assert_eq!(Rules::canonical().apply(module).rewrites, 0);
        outcome.rewrites
    });
    assert!(rewrites > 400, "{rewrites}");
}
