spirv.module Logical GLSL450 requires #spirv.vce<v1.3, [Shader], []> {
  spirv.GlobalVariable @a : !spirv.ptr<i32, Private>
  spirv.func @main() "None" {
    %0 = spirv.Constant 0 : i32
    %1 = spirv.Constant false
    %2 = spirv.mlir.addressof @a : !spirv.ptr<i32, Private>
    %3 = spirv.mlir.loop -> i32 {
      spirv.Branch ^bb2
    ^bb2:
      spirv.Branch ^bb3
    ^bb3:
      spirv.BranchConditional %1, ^bb2, ^bb4(%0 : i32)
    ^bb4(%4: i32):
      spirv.mlir.merge %4 : i32
    }
    spirv.Store "Private" %2, %3 : i32
    spirv.Return
  }
  spirv.EntryPoint "GLCompute" @main
  spirv.ExecutionMode @main "LocalSize", 1, 1, 1
}
