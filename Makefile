BUILD ?= build
CFLAGS ?= -O2 -g
PROJECT_CFLAGS = -std=c11 -Wall -Wextra -I. -I$(BUILD) -D_POSIX_C_SOURCE=200809L -ffp-contract=off -MMD -MP
SOURCES = $(shell find $(wildcard support lexer parser ir codegen runtime) -name '*.c')
OBJECTS = $(SOURCES:%.c=$(BUILD)/%.o)

all: $(OBJECTS)

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(PROJECT_CFLAGS) $(CFLAGS) -c $< -o $@

-include $(OBJECTS:.o=.d)
