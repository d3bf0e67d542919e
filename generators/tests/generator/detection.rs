use spvtrip_generators::{Feature, FeatureSet};

use crate::features;

#[test]
fn names_are_unique_and_lead_back_to_their_features() {
    for feature in Feature::all() {
        assert_eq!(Feature::from_name(feature.name()), Some(feature));
    }
    assert_eq!(FeatureSet::all().len(), Feature::all().len());
    assert_eq!(
        features([
            "op:CopyObject",
            "glsl:FAbs",
            "opencl:fabs",
            "decoration:Volatile",
            "spirv-1.6"
        ])
        .len(),
        5
    );
    assert_eq!(Feature::from_name("op:Function"), None);
}
