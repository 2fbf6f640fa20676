"""Small tools that every layer uses: errors, arrays, threads and progress."""
