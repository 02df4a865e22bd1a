from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t


cdef extern from "parallel.h" nogil:
    enum:
        MAX_PARTS "TW_MAX_PARTS"

    ctypedef struct Split "tw_split":
        int64_t count
        const int64_t* starts
        double work
        int parts

    ctypedef struct Slice "tw_slice":
        int part
        int64_t first, last
        double sums[4]

    ctypedef void (*Body "tw_body")(void* job, Slice* slice) noexcept nogil


cdef extern from "kernels/loops.h" nogil:
    void prefetch "PREFETCH"(const void* address)


cdef extern from "kernels.h" nogil:
    ctypedef enum ValueType "tw_value_type":
        ONES "TW_ONES"
        FLOAT32 "TW_FLOAT32"
        FLOAT64 "TW_FLOAT64"

    ctypedef enum PositionType "tw_position_type":
        DENSE "TW_DENSE"
        INT32 "TW_INT32"
        INT64 "TW_INT64"

    enum:
        LANES "TW_LANES"

    enum:
        NOT_FINITE "TW_NOT_FINITE"
        NOT_ONE "TW_NOT_ONE"
        OUT_OF_RANGE "TW_OUT_OF_RANGE"
        OUT_OF_ORDER "TW_OUT_OF_ORDER"

    ctypedef struct Lines "tw_lines":
        const void* values
        const void* positions
        const int64_t* starts
        int64_t count, length
        ValueType value_type
        PositionType position_type

    ctypedef struct Transposition "tw_transposition":
        int64_t count
        const int32_t* chosen
        const uint8_t* is_chosen
        const int32_t* rank
        uint64_t* hits
        void* values
        int32_t* positions

    ctypedef struct Triangle "tw_triangle":
        const int32_t* marks
        const int64_t* starts
        int64_t old, width
        double* table
        double* room

    ctypedef struct PanelLine "tw_panel_line":
        void* values
        bint is_single
        double* sums
        double* squares

    ctypedef struct LineKernels "tw_line_kernels":
        double (*dot)(const Lines*, int64_t, const double*, const double*) noexcept nogil
        double (*dot_fetching)(const Lines*, int64_t, int64_t, const double*) noexcept nogil
        void (*add)(const Lines*, int64_t, double, double*) noexcept nogil
        void (*add_weighted)(const Lines*, int64_t, double, const double*, double*) noexcept nogil
        double (*square)(const Lines*, int64_t) noexcept nogil
        void (*dots_lanes)(const Lines*, int64_t, int64_t, int64_t, const double*, double*) noexcept nogil
        void (*combine_lanes)(const Lines*, int64_t, int64_t, int64_t, const double*, double*) noexcept nogil
        void (*moments)(const Lines*, int64_t, const double*, double*, double*) noexcept nogil
        void (*dots)(const Lines*, int64_t, int64_t, const double*, double*) noexcept nogil
        void (*combine)(const Lines*, int64_t, int64_t, const double*, double*) noexcept nogil
        void (*combine_squares)(const Lines*, int64_t, int64_t, const double*, double*) noexcept nogil
        void (*combine_sizes)(const Lines*, int64_t, int64_t, const double*, double*) noexcept nogil
        void (*sizes)(const Lines*, int64_t, int64_t, const double*, double*) noexcept nogil
        void (*combine_dots)(const Lines*, int64_t, int64_t, const double*, const double*, double*) noexcept nogil
        void (*inspect)(const Lines*, int64_t, int64_t, double*) noexcept nogil
        int (*has_duplicates)(const Lines*, int64_t, int64_t, uint8_t*) noexcept nogil
        void (*count_hits)(const Lines*, int64_t, int64_t, const Transposition*, int64_t*) noexcept nogil
        void (*move_hits)(const Lines*, int64_t, int64_t, const Transposition*, int64_t*) noexcept nogil
        void (*gram_line)(const Lines*, int64_t, const double*, const Lines*, int64_t, double*) noexcept nogil
        int64_t (*count_marked)(const Lines*, int64_t, const int32_t*) noexcept nogil
        void (*gram_rows)(const Lines*, int64_t, int64_t, const double*, const Triangle*) noexcept nogil
        void (*scale_chosen)(const Lines*, int64_t, int64_t, const int32_t*, double, PanelLine) noexcept nogil
        void (*transpose)(const Lines*, int64_t, int64_t, const Transposition*) noexcept nogil
        void (*scale_segment)(const Lines*, int64_t, int64_t, int64_t, const double*, PanelLine) noexcept nogil

    ctypedef struct LossShape "tw_loss_shape":
        double low, high, softness, dead_zone, margin, damping, classifies, power

    ctypedef struct LossKernels "tw_loss_kernels":
        double (*expand)(
            const LossShape*, int64_t, const double*, const double*, const double*, double*, double*
        ) noexcept nogil
        double (*gap)(
            const LossShape*, int64_t, const double*, const double*, const double*, const double*, double
        ) noexcept nogil
        double (*slope)(const LossShape*, double, double) noexcept nogil
        double (*derivatives)(const LossShape*, double, double, double*) noexcept nogil

    ctypedef struct ActivationKernels "tw_activation_kernels":
        void (*apply)(int64_t, double*) noexcept nogil
        void (*chain)(int64_t, const double*, double*) noexcept nogil
        void (*curve)(int64_t, const double*, const double*, const double*, double*) noexcept nogil

    ctypedef struct Kernels "tw_kernels":
        const LineKernels* lines[3][3]
        LossKernels squared, logistic, piecewise, poisson, gamma, tweedie
        ActivationKernels sigmoid, tanh, relu
        double (*softmax_expand)(
            int64_t, int64_t, int64_t, const double*, const double*, double*, double*, double*, double*
        ) noexcept nogil
        double (*softmax_gap)(
            int64_t, int64_t, const double*, const double*, const double*, const double*, double
        ) noexcept nogil
        void (*softmax_weigh)(int64_t, int64_t, const double*, const double*, double*) noexcept nogil
        void (*weigh_residuals)(int64_t, const double*, const double*, const double*, double*) noexcept nogil
        int64_t (*count_nonzero)(int64_t, const double*) noexcept nogil
        int64_t (*compact)(int64_t, double*, int32_t*) noexcept nogil
        double (*sum)(int64_t, const double*) noexcept nogil
        double (*absolute_sum)(int64_t, const double*) noexcept nogil
        double (*distance)(int64_t, const double*, const double*) noexcept nogil
        void (*shrink)(int64_t, double, double, double*) noexcept nogil
        double (*largest)(int64_t, const double*) noexcept nogil
        double (*dot)(int64_t, const double*, const double*) noexcept nogil
        double (*weighted_square)(int64_t, const double*, const double*) noexcept nogil
        void (*add)(int64_t, double, const double*, double*) noexcept nogil
        void (*dot_several)(int64_t, int64_t, const double* const*, int64_t, const double*, double*) noexcept nogil
        void (*add_several)(int64_t, int64_t, const double* const*, int64_t, const double*, double*) noexcept nogil


cdef const Kernels* kernels

cdef Split share(int64_t count, double work, int threads, const int64_t* starts=*) noexcept nogil
cdef int run(Body body, void* job, Split split, double* totals=*) except -1 nogil
cdef int poll() except -1 nogil
cdef void* allocate(size_t size) except NULL nogil
cdef void release(void* memory) noexcept nogil


cdef inline const LineKernels* kernels_for(const Lines* lines) noexcept nogil:
    return kernels.lines[<int>lines.position_type][<int>lines.value_type]


cdef inline double blas_work(double multiply_adds) noexcept nogil:
    """The cost of a matrix product, in the unit of all cost estimates: a visit to one sparse entry."""
    return 0.1 * multiply_adds
