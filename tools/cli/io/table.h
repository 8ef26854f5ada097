/* Cells of the tables that show what a guest has said. */
#pragma once

#include <jansson.h>

#define SIZE_TEXT_SIZE 16
#define DURATION_TEXT_SIZE 32

/* Like "512 B" or "1.5 MiB". It gives text. */
char *table_size(char text[SIZE_TEXT_SIZE], long long bytes);
/* Like "45s", "12m", "3h5m" or "2d4h". It gives text. */
char *table_duration(char text[DURATION_TEXT_SIZE], long long seconds);
/* A string field, or "-". */
const char *table_cell(const json_t *row, const char *field);
int table_width(const json_t *rows, const char *field, const char *heading);
/* These escape what a terminal would obey. */
void table_print_text(const char *text);
void table_print_column(const json_t *rows, const char *field);
void table_print_arguments(const json_t *argv);
/* A line for each field: its name, and its value. */
void table_print_fields(json_t *object);
