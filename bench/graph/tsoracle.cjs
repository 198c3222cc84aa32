// Prints the call edges of a TypeScript project as the compiler's checker sees them.
//
//   node tsoracle.cjs PATH_TO_TYPESCRIPT DIR FILES_OUT
//
// One JSON object a call or `new` whose callee is a named function, method or
// constructor of the project. A function that initializes a variable or a
// property bears its name. Calls inside an anonymous function belong to the
// named one around it, and at the top level the caller is "". Calls of other
// function values are not edges. FILES_OUT gets the list of the checked files.
const [typescript, dir, filesOut] = process.argv.slice(2);
const ts = require(typescript), fs = require("fs"), path = require("path");

const root = fs.realpathSync(dir);
const configFile = ts.findConfigFile(root, ts.sys.fileExists);
const config = configFile ? ts.parseJsonConfigFileContent(ts.readConfigFile(configFile, ts.sys.readFile).config, ts.sys, path.dirname(configFile)).options : {};
const files = ts.sys.readDirectory(root, [".ts", ".tsx", ".mts"], ["**/node_modules"]);
const options = {
  jsx: ts.JsxEmit.Preserve, ...config, noEmit: true, skipLibCheck: true, types: [], allowImportingTsExtensions: true,
  target: ts.ScriptTarget.ESNext, module: ts.ModuleKind.ESNext, moduleResolution: ts.ModuleResolutionKind.Bundler,
};
// With nothing installed, a package of the workspace is found as it finds itself: by its own name.
const packages = ts.sys.readDirectory(root, [".json"], ["**/node_modules"], ["**/package.json"]), host = ts.createCompilerHost(options);
host.resolveModuleNameLiterals = (names, from) => names.map(({ text }) =>
  [from, ...(text.startsWith(".") ? [] : packages)].map(file => ts.resolveModuleName(text, file, options, host)).find(found => found.resolvedModule) ?? {});
const program = ts.createProgram(files, options, host);
const checker = program.getTypeChecker(), own = new Set(files);
const relative = node => path.relative(root, node.getSourceFile().fileName);

// nameOf is undefined for anything but a named function.
function nameOf(node) {
  if (ts.isConstructorDeclaration(node)) return "constructor";
  if (ts.isFunctionDeclaration(node)) return node.name?.text ?? "default";
  if (ts.isMethodDeclaration(node) || ts.isMethodSignature(node) || ts.isAccessor(node)) return node.name.text ?? node.name.getText();
  if (!ts.isArrowFunction(node) && !ts.isFunctionExpression(node)) return undefined;
  const holder = node.parent;
  if (ts.isVariableDeclaration(holder) || ts.isPropertyDeclaration(holder) || ts.isPropertyAssignment(holder)) return holder.name.text;
  return ts.isExportAssignment(holder) ? "default" : node.name?.text;
}

function calleeOf(call) {
  const target = call.expression ?? call.tag ?? call.tagName;
  let symbol = checker.getSymbolAtLocation(ts.isPropertyAccessExpression(target) ? target.name : target);
  if (symbol && symbol.flags & ts.SymbolFlags.Alias) symbol = checker.getAliasedSymbol(symbol);
  const declared = symbol?.valueDeclaration;
  // A variable's declared type would hide the function that initializes it.
  if (declared?.initializer && nameOf(declared.initializer)) return declared.initializer;
  const signature = checker.getResolvedSignature(call)?.declaration;
  if (signature && nameOf(signature)) return signature;
  if (declared && nameOf(declared) && !ts.isAccessor(declared)) return declared;
  if (ts.isNewExpression(call) && declared && ts.isClassLike(declared)) return declared;
}

const edges = [];
function visit(node, caller) {
  caller = nameOf(node) ?? (ts.isPropertyDeclaration(node) ? node.name.text : caller);
  if (ts.isCallExpression(node) || ts.isNewExpression(node) || ts.isTaggedTemplateExpression(node) || ts.isJsxOpeningLikeElement(node)) {
    const callee = calleeOf(node);
    if (callee && own.has(callee.getSourceFile().fileName)) {
      const line = node.getSourceFile().getLineAndCharacterOfPosition(node.getStart()).line + 1;
      edges.push(JSON.stringify({ caller, caller_file: relative(node), call_line: line, callee: nameOf(callee) ?? callee.name?.text ?? "default", callee_file: relative(callee) }));
    }
  }
  ts.forEachChild(node, child => visit(child, caller));
}
for (const file of files) visit(program.getSourceFile(file), "");
fs.writeFileSync(filesOut, files.map(file => path.relative(root, file)).join("\n") + "\n");
console.log(edges.join("\n"));
