// Sine and cosine together. Unlike CUDA's own, this has no branch, so a quad's four samples overlap in time.

constexpr float SINE_LIMIT = 1e5f;

// With t = r^2, these are (sin(r) / r - 1) / t and (cos(r) - 1) / t, interpolated at the Chebyshev points of 0 < t < 2.52.
DEVICE float sine_tail(float t) {
  return fmaf(fmaf(fmaf(2.6322343e-06f, t, -0.00019821952f), t, 0.008333236f), t, -0.16666666f);
}

DEVICE float cosine_tail(float t) {
  return fmaf(fmaf(fmaf(fmaf(-2.6271263e-07f, t, 2.4773433e-05f), t, -0.0013888637f), t, 0.04166666f), t, -0.5f);
}

DEVICE float2 sin_and_cos(float x) {
  // x = k pi + r. Adding 1.5 * 2^23 rounds k to an integer, which the sum's lowest bits then hold.
  const float rounded = fmaf(x, 0.318309886f, 12582912.0f), k = rounded - 12582912.0f;
  const float r = fmaf(k, 8.74227766e-8f, fmaf(k, -3.14159274f, x)), square = r * r;
  const unsigned sign = __float_as_uint(rounded) << 31;
  const float sine = fmaf(r * square, sine_tail(square), r), cosine = fmaf(square, cosine_tail(square), 1.0f);
  return make_float2(__uint_as_float(__float_as_uint(sine) ^ sign), __uint_as_float(__float_as_uint(cosine) ^ sign));
}

// Beyond the limit that reduction is no longer exact.
RARE float2 far_sin_and_cos(float x, float2 near) {
  return fabsf(x) > SINE_LIMIT ? make_float2(sinf(x), cosf(x)) : near;
}

DEVICE bool any_far(float a, float b, float c, float d) {
  return fmaxf(fmaxf(fabsf(a), fabsf(b)), fmaxf(fabsf(c), fabsf(d))) > SINE_LIMIT;
}
