spirv.module Logical GLSL450 requires #spirv.vce<v1.3, [Shader], []> {
  spirv.func @main() "None" {
    %0 = spirv.Constant false
    spirv.mlir.selection {
      %1 = spirv.Constant 0 : i32
      spirv.Switch %1 : i32, [default: ^bb6, 1: ^bb2, 2: ^bb4]
    ^bb2:
      spirv.Branch ^bb3
    ^bb3:
      spirv.Branch ^bb6
    ^bb4:
      spirv.BranchConditional %0, ^bb6, ^bb5
    ^bb5:
      spirv.Branch ^bb6
    ^bb6:
      spirv.mlir.merge
    }
    spirv.Return
  }
  spirv.EntryPoint "GLCompute" @main
  spirv.ExecutionMode @main "LocalSize", 1, 1, 1
}
