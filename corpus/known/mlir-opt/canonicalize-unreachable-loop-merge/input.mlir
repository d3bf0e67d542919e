spirv.module Logical GLSL450 requires #spirv.vce<v1.3, [Shader], []> {
  spirv.func @main() "None" {
    %0 = spirv.Constant false
    spirv.mlir.loop {
      spirv.Branch ^bb2
    ^bb2:
      spirv.BranchConditional %0, ^bb4, ^bb3
    ^bb3:
      spirv.Return
    ^bb4:
      spirv.Branch ^bb2
    ^bb5:
      spirv.mlir.merge
    }
    spirv.Return
  }
  spirv.EntryPoint "GLCompute" @main
  spirv.ExecutionMode @main "LocalSize", 1, 1, 1
}
