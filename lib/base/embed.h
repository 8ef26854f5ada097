#pragma once

/*
 * Builds a file into the program, from symbol to symbol_end, where a NUL follows it. The object
 * needs a rule that names the file.
 */
/* NOLINTBEGIN(bugprone-macro-parentheses): symbol is a name that is declared. */
#define EMBED_FILE(symbol, path)                                                     \
	__asm__(".pushsection .rodata.embedded, \"a\"\n" #symbol ": .incbin \"" path \
		"\"\n" #symbol "_end: .byte 0\n.popsection");                        \
	extern const char symbol[] __attribute__((visibility("hidden"))),            \
		symbol##_end[] __attribute__((visibility("hidden")));
/* NOLINTEND(bugprone-macro-parentheses) */
