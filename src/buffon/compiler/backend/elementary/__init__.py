"""Vector versions of the functions in a C maths library, with IEEE results at every edge."""
