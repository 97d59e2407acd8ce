// The workloads in CUDA C. A `plain` kernel has one thread for each iteration; a `tuned` one is the best form known.
// The tuned kernels count on the benchmark's sizes, which are multiples of 4, and on aligned arrays.

#define KERNEL extern "C" __global__ void
#define ALONG(axis) (blockIdx.axis * blockDim.axis + threadIdx.axis)

KERNEL plain_saxpy(float a, const float* x, float* y, int n) {
    int i = ALONG(x);
    if (i < n) y[i] = a * x[i] + y[i];
}

KERNEL tuned_saxpy(float a, const float4* __restrict__ x, float4* __restrict__ y, int n) {
    int i = ALONG(x);
    if (i >= n / 4) return;
    float4 u = x[i], v = y[i];
    y[i] = make_float4(a * u.x + v.x, a * u.y + v.y, a * u.z + v.z, a * u.w + v.w);
}

// Leaves one sum for each block of 256 threads, and is launched again on those.
KERNEL tuned_total(const float4* __restrict__ x, float* __restrict__ sums, int n) {
    __shared__ float warps[8];
    float s = 0.0f;
#pragma unroll 4
    for (int i = ALONG(x); i < n / 4; i += gridDim.x * blockDim.x) {
        float4 v = x[i];
        s += (v.x + v.y) + (v.z + v.w);
    }
    for (int mask = 16; mask; mask >>= 1) s += __shfl_xor_sync(~0u, s, mask);
    if (threadIdx.x % 32 == 0) warps[threadIdx.x / 32] = s;
    __syncthreads();
    if (threadIdx.x == 0) {
        for (int warp = 1; warp < 8; warp++) s += warps[warp];
        sums[blockIdx.x] = s;
    }
}

KERNEL plain_stencil(const float* u, float* out, int n) {
    int j = ALONG(x) + 1, i = ALONG(y) + 1;
    if (i < n - 1 && j < n - 1)
        out[i * n + j] = 0.25f * (u[(i - 1) * n + j] + u[(i + 1) * n + j] + u[i * n + j - 1] + u[i * n + j + 1]);
}

KERNEL tuned_stencil(const float* __restrict__ u, float* __restrict__ out, int n) {
    int j = ALONG(x), first = 4 * ALONG(y);
    if (j < 1 || j >= n - 1 || first >= n) return;
    float column[6], left[4], right[4];
#pragma unroll
    for (int row = 0; row < 6; row++) column[row] = u[min(max(first + row - 1, 0), n - 1) * n + j];
#pragma unroll
    for (int row = 0; row < 4; row++) left[row] = u[(first + row) * n + j - 1], right[row] = u[(first + row) * n + j + 1];
#pragma unroll
    for (int row = 0; row < 4; row++)
        if (first + row >= 1 && first + row < n - 1)
            out[(first + row) * n + j] = 0.25f * (column[row] + column[row + 2] + left[row] + right[row]);
}

KERNEL plain_histogram(const int* keys, int* bins, int n) {
    int i = ALONG(x);
    if (i < n) atomicAdd(&bins[keys[i]], 1);
}

// For 256 bins and blocks of 256 threads.
KERNEL tuned_histogram(const int4* __restrict__ keys, int* __restrict__ bins, int n) {
    __shared__ int own[256];
    own[threadIdx.x] = 0;
    __syncthreads();
    for (int i = ALONG(x); i < n / 4; i += gridDim.x * blockDim.x) {
        int4 k = keys[i];
        atomicAdd(&own[k.x], 1), atomicAdd(&own[k.y], 1), atomicAdd(&own[k.z], 1), atomicAdd(&own[k.w], 1);
    }
    __syncthreads();
    atomicAdd(&bins[threadIdx.x], own[threadIdx.x]);
}

__device__ float normal_cdf(float d) {
    float t = 1.0f / (1.0f + 0.2316419f * fabsf(d));
    float series = t * (0.31938153f + t * (-0.356563782f + t * (1.781477937f + t * (-1.821255978f + t * 1.330274429f))));
    float tail = 0.39894228f * expf(-0.5f * d * d) * series;
    return d > 0.0f ? 1.0f - tail : tail;
}

KERNEL plain_black_scholes(const float* spot, const float* strike, const float* years, float rate, float volatility,
                           float* call, int n) {
    int i = ALONG(x);
    if (i >= n) return;
    float spread = volatility * sqrtf(years[i]);
    float d = (logf(spot[i] / strike[i]) + (rate + 0.5f * volatility * volatility) * years[i]) / spread;
    call[i] = spot[i] * normal_cdf(d) - strike[i] * expf(-rate * years[i]) * normal_cdf(d - spread);
}

KERNEL plain_mandelbrot(int* counts, int limit, int n) {
    int j = ALONG(x), i = ALONG(y);
    if (i >= n || j >= n) return;
    float cr = -2.0f + 3.0f * j / n, ci = -1.5f + 3.0f * i / n, zr = 0.0f, zi = 0.0f;
    int count = 0;
    while (count < limit) {
        if (zr * zr + zi * zi > 4.0f) break;
        float next = zr * zr - zi * zi + cr;
        zi = 2.0f * zr * zi + ci, zr = next;
        count++;
    }
    counts[i * n + j] = count;
}

KERNEL plain_nbody(const float* x, const float* y, const float* z, const float* mass, float* force, int n) {
    int i = ALONG(x);
    if (i >= n) return;
    float fx = 0.0f, fy = 0.0f, fz = 0.0f;
    for (int j = 0; j < n; j++) {
        float dx = x[j] - x[i], dy = y[j] - y[i], dz = z[j] - z[i];
        float r2 = dx * dx + dy * dy + dz * dz + 0.01f;
        float pull = mass[j] / (r2 * sqrtf(r2));
        fx += pull * dx, fy += pull * dy, fz += pull * dz;
    }
    force[i] = fx, force[n + i] = fy, force[2 * n + i] = fz;
}

KERNEL plain_matmul(const float* a, const float* b, float* c, int n) {
    int j = ALONG(x), i = ALONG(y);
    if (i >= n || j >= n) return;
    float s = 0.0f;
    for (int k = 0; k < n; k++) s += a[i * n + k] * b[k * n + j];
    c[i * n + j] = s;
}
