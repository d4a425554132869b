import { api } from "./server.js";

export const description = await api("GET", "/openapi.json");

/** With every $ref replaced by what it names. */
function inlined(value) {
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map(inlined);
  if (value.$ref)
    return inlined(
      value.$ref
        .split("/")
        .slice(1)
        .reduce((part, name) => part[name], description),
    );
  return Object.fromEntries(Object.entries(value).map(([name, part]) => [name, inlined(part)]));
}

const rightsOf = ({ security }) => security.flatMap(({ token = [] }) => token);

export const operations = Object.entries(inlined(description.paths)).flatMap(([path, methods]) =>
  Object.entries(methods).map(([method, operation]) => ({
    parameters: [],
    ...operation,
    method: method.toUpperCase(),
    path,
    rights: rightsOf(operation),
  })),
);

export const parameterNames = (operation, place) =>
  operation.parameters.filter((parameter) => parameter.in === place).map(({ name }) => name);
