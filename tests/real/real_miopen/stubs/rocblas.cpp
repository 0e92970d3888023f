// A rocBLAS that multiplies FP32 matrices on the CPU. STUB_GEMM=wrong adds 1 to every result.

#include <rocblas/rocblas.h>

#include <cstdlib>
#include <cstring>

namespace {

// A column-major matrix, read as it is or transposed.
struct Matrix {
    const float* values;
    rocblas_stride column_stride;
    rocblas_operation operation;

    double at(int row, int column) const {
        if (operation == rocblas_operation_none) return values[row + column * column_stride];
        return values[column + row * column_stride];
    }
};

float injected_error() {
    const char* mode = std::getenv("STUB_GEMM");
    return mode && std::strcmp(mode, "wrong") == 0 ? 1 : 0;
}

}  // namespace

// The parentheses keep rocblas.h's macros of the same names from expanding.
extern "C" {

// D = alpha * A * B + beta * C, for each matrix of the batch.
rocblas_status(rocblas_gemm_strided_batched_ex)(
    rocblas_handle, rocblas_operation a_operation, rocblas_operation b_operation,
    int rows, int columns, int depth, const void* alpha,
    const void* a, rocblas_datatype a_type, int lda, rocblas_stride a_stride,
    const void* b, rocblas_datatype, int ldb, rocblas_stride b_stride, const void* beta,
    const void* c, rocblas_datatype, int ldc, rocblas_stride c_stride,
    void* d, rocblas_datatype, int ldd, rocblas_stride d_stride,
    int batches, rocblas_datatype, rocblas_gemm_algo, int32_t, uint32_t) {
    if (a_type != rocblas_datatype_f32_r) return rocblas_status_not_implemented;
    const auto floats = [](const void* memory) { return static_cast<const float*>(memory); };
    const float error = injected_error();

    for (int batch = 0; batch < batches; ++batch) {
        const Matrix left{floats(a) + batch * a_stride, lda, a_operation};
        const Matrix right{floats(b) + batch * b_stride, ldb, b_operation};
        const Matrix addend{floats(c) + batch * c_stride, ldc, rocblas_operation_none};
        float* result = static_cast<float*>(d) + batch * d_stride;
        for (int column = 0; column < columns; ++column) {
            for (int row = 0; row < rows; ++row) {
                double sum = 0;
                for (int i = 0; i < depth; ++i) sum += left.at(row, i) * right.at(i, column);
                sum *= *floats(alpha);
                // With a beta of 0, C may hold anything, NaNs included.
                if (*floats(beta) != 0) sum += *floats(beta) * addend.at(row, column);
                result[row + rocblas_stride{column} * ldd] = sum + error;
            }
        }
    }
    return rocblas_status_success;
}

rocblas_status(rocblas_gemm_ex)(
    rocblas_handle handle, rocblas_operation a_operation, rocblas_operation b_operation,
    int rows, int columns, int depth, const void* alpha,
    const void* a, rocblas_datatype a_type, int lda,
    const void* b, rocblas_datatype b_type, int ldb, const void* beta,
    const void* c, rocblas_datatype c_type, int ldc,
    void* d, rocblas_datatype d_type, int ldd,
    rocblas_datatype compute_type, rocblas_gemm_algo algorithm, int32_t solution, uint32_t flags) {
    return (rocblas_gemm_strided_batched_ex)(
        handle, a_operation, b_operation, rows, columns, depth, alpha,
        a, a_type, lda, 0, b, b_type, ldb, 0, beta, c, c_type, ldc, 0, d, d_type, ldd, 0,
        1, compute_type, algorithm, solution, flags);
}

}  // extern "C"
