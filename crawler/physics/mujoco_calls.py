"""MuJoCo's C functions for compiled code. They are declared by name so that numba can cache."""

import sys
from pathlib import Path
from typing import Any

import llvmlite.binding
import mujoco
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_LIBRARY_PATH = next(
    path
    for pattern in ("libmujoco.so*", "libmujoco.*dylib", "mujoco.dll")
    for path in Path(mujoco.__file__).parent.glob(pattern)
)
llvmlite.binding.load_library_permanently(str(_LIBRARY_PATH))

mj_contactForce = types.ExternalFunction(
    "mj_contactForce", types.void(types.intp, types.intp, types.intc, types.uintp)
)

ERROR_MESSAGE_BYTES = 1024
ERROR_BUFFER_BYTES = ERROR_MESSAGE_BYTES + 1024  # the message, then a jmp_buf

# A fatal MuJoCo error exits the process unless the log handler leaves by longjmp, as the handler
# of MuJoCo's Python bindings does. numba cannot express setjmp, so this function is LLVM IR.
# The handler drops warnings: the step loop reads their counters. The GIL protects @buffer.
_LONGJMP = "longjmp" if sys.platform == "win32" else "_longjmp"
_GUARDED_STEP_IR = f"""
@buffer = internal global ptr null
declare void @mj_step(i64, i64)
declare ptr @_mjPRIVATE_setTlsLogHandler(ptr)
declare ptr @strncpy(ptr, ptr, i64)
declare i32 @_setjmp(ptr, ptr) returns_twice
declare void @{_LONGJMP}(ptr, i32) noreturn

define internal void @handle_log_message(ptr %message) {{
  %level = load i32, ptr %message
  %is_error = icmp eq i32 %level, {int(mujoco.mjtLogLevel.mjLOG_ERROR)}
  br i1 %is_error, label %error, label %done
error:
  %buffer = load volatile ptr, ptr @buffer
  %subject = getelementptr i32, ptr %message, i64 2
  call ptr @strncpy(ptr %buffer, ptr %subject, i64 {ERROR_MESSAGE_BYTES})
  %jump = getelementptr i8, ptr %buffer, i64 {ERROR_MESSAGE_BYTES}
  call void @{_LONGJMP}(ptr %jump, i32 1)
  unreachable
done:
  ret void
}}

define i32 @crawler_guarded_step(i64 %model, i64 %data, i64 %address) noinline {{
  %buffer = inttoptr i64 %address to ptr
  store volatile ptr %buffer, ptr @buffer
  %previous = call ptr @_mjPRIVATE_setTlsLogHandler(ptr @handle_log_message)
  %jump = getelementptr i8, ptr %buffer, i64 {ERROR_MESSAGE_BYTES}
  %status = call i32 @_setjmp(ptr %jump, ptr null) returns_twice
  %is_first_return = icmp eq i32 %status, 0
  br i1 %is_first_return, label %step, label %done
step:
  call void @mj_step(i64 %model, i64 %data)
  br label %done
done:
  call ptr @_mjPRIVATE_setTlsLogHandler(ptr %previous)
  ret i32 %status
}}
"""


@intrinsic
def guarded_mj_step(typing_context: Any, model: Any, data: Any, error_buffer: Any) -> Any:
    """Call mj_step. After a fatal error, return 1 with the message in `error_buffer`.

    All three arguments are addresses.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        library = context.codegen().create_library("crawler_guarded_step")
        module = llvmlite.binding.parse_assembly(_GUARDED_STEP_IR)
        module.triple, module.data_layout = builder.module.triple, builder.module.data_layout
        library.add_llvm_module(module)
        context.add_linking_libs([library])
        function_type = ir.FunctionType(ir.IntType(32), [ir.IntType(64)] * 3)
        function = cgutils.get_or_insert_function(
            builder.module, function_type, "crawler_guarded_step"
        )
        return builder.call(function, arguments)

    return types.int32(types.int64, types.int64, types.uint64), generate
