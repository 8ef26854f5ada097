/* The secret that these targets must never let through. */
#pragma once

#define VALUE "sk-0123456789/abcdefghijklmn"
#define PLACEHOLDER "placeholder0123456789"

#define seed_literal(text) seed_bytes(text, sizeof(text) - 1)
