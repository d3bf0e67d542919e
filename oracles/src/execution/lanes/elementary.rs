//! Roots and transcendental functions, with the errors that Vulkan's tables of precision allow.
//!
//! Outside its domain a function has no bounds.

use std::f64::consts::PI;

use super::estimate::Estimate;
use super::format::power_of_two;
use crate::execution::cell::marks;

pub fn inverse_sqrt(x: Estimate) -> Estimate {
    x.leaf(x.high.sqrt().recip(), x.low.sqrt().recip())
        .within_ulps(2.0)
        .outside_if(x.high < 0.0)
}

/// Where rounding decides whether an operand is negative, the model is the devices on which it is not.
fn not_negative(x: Estimate) -> Estimate {
    if !x.is_bounded() || x.low >= 0.0 || x.high < 0.0 {
        return x;
    }
    x.leaf(0.0, x.high)
        .marked(marks::MODELLED | marks::OUT_OF_DOMAIN)
}

/// Inherited from `1 / inversesqrt(x)`.
pub fn sqrt(x: Estimate) -> Estimate {
    not_negative(x)
        .rising(f64::sqrt)
        .within_ulps(5.0)
        .outside_if(x.high < 0.0)
}

fn exponential(x: Estimate, function: fn(f64) -> f64) -> Estimate {
    let ulps = x.format.single_or_half(3.0, 1.0) + 2.0 * x.largest();
    let at_least_tiny = |value| function(value).max(power_of_two(-200));
    let result = x.rising(at_least_tiny).within_ulps(ulps);
    result.leaf(result.low.max(0.0), result.high)
}

pub fn exp(x: Estimate) -> Estimate {
    exponential(x, f64::exp)
}

pub fn exp2(x: Estimate) -> Estimate {
    exponential(x, f64::exp2)
}

fn logarithm(x: Estimate, function: fn(f64) -> f64) -> Estimate {
    let result = x.rising(function).within_ulps(3.0).outside_if(x.high < 0.0);
    if x.high < 0.5 || x.low > 2.0 {
        return result;
    }
    result.widened(x.format.single_or_half(power_of_two(-21), power_of_two(-7)))
}

pub fn log(x: Estimate) -> Estimate {
    logarithm(x, f64::ln)
}

pub fn log2(x: Estimate) -> Estimate {
    logarithm(x, f64::log2)
}

pub fn pow(x: Estimate, y: Estimate) -> Estimate {
    let x = not_negative(x);
    if x.low != 0.0 || y.low <= 0.0 {
        return exp2(y * log2(x));
    }
    if x.high == 0.0 {
        return x.leaf(0.0, power_of_two(x.format.tiny));
    }
    x.constant(0.0).or(exp2(y * log2(x.leaf(x.high, x.high))))
}

/// Vulkan bounds the error only from -π to π. Beyond, the model is a plain reduction of the range.
fn periodic(x: Estimate, function: fn(f64) -> f64) -> Estimate {
    let (middle, radius) = (function(x.low.midpoint(x.high)), (x.high - x.low) / 2.0);
    let error = x.format.single_or_half(power_of_two(-11), power_of_two(-7));
    let (radius, marks) = match x.largest() {
        largest if largest <= PI => (radius, 0),
        largest => (radius + 2.0 * largest * x.format.ulp(), marks::MODELLED),
    };
    let within = x.leaf((middle - radius).max(-1.0), (middle + radius).min(1.0));
    within.widened(error).marked(marks)
}

pub fn sin(x: Estimate) -> Estimate {
    periodic(x, f64::sin)
}

pub fn cos(x: Estimate) -> Estimate {
    periodic(x, f64::cos)
}

pub fn atan2(y: Estimate, x: Estimate) -> Estimate {
    // The function jumps along the negative x axis, and is undefined at the origin.
    if !x.is_bounded() || x.low <= 0.0 && y.low <= 0.0 && y.high >= 0.0 {
        return y.unbounded();
    }
    let along = |x: f64| {
        let (a, b) = (y.low.atan2(x), y.high.atan2(x));
        y.leaf(a.min(b), a.max(b))
    };
    let angle = along(x.low).or(along(x.high)).marked(x.marks);
    angle.within_ulps(y.format.single_or_half(4096.0, 5.0))
}

/// The other side of a right triangle whose hypotenuse is one.
fn other_side(x: Estimate) -> Estimate {
    sqrt(x.constant(1.0) - x * x)
}

pub fn asin(x: Estimate) -> Estimate {
    atan2(x, other_side(x))
}

pub fn acos(x: Estimate) -> Estimate {
    atan2(other_side(x), x)
}

pub fn sinh(x: Estimate) -> Estimate {
    (exp(x) - exp(-x)) * x.constant(0.5)
}

pub fn cosh(x: Estimate) -> Estimate {
    (exp(x) + exp(-x)) * x.constant(0.5)
}

pub fn asinh(x: Estimate) -> Estimate {
    log(x + sqrt(x * x + x.constant(1.0)))
}

pub fn acosh(x: Estimate) -> Estimate {
    log(x + sqrt(x * x - x.constant(1.0)))
}

pub fn atanh(x: Estimate) -> Estimate {
    let one = x.constant(1.0);
    log((one + x) / (one - x)) * x.constant(0.5)
}

pub fn scaled(x: Estimate, factor: f64) -> Estimate {
    x * x.constant(factor).rounded_to(x.format)
}

pub fn smooth_step(from: Estimate, to: Estimate, x: Estimate) -> Estimate {
    if from.high >= to.low {
        return x.unbounded().outside_if(from.low >= to.high);
    }
    let t = ((x - from) / (to - from)).rising(|t| t.clamp(0.0, 1.0));
    t * t * (x.constant(3.0) - x.constant(2.0) * t)
}
